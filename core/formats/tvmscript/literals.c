/* The arguments of calls, and the values that are written out. */
#include "formats/json/values.h"
#include "formats/tvm/tvm.h"
#include "formats/tvmscript/script.h"

/* ---- Arguments ---- */

static size_t position_of(rx_script *s, const rx_py *call, const rx_py *keyword,
                          const char *const *names) {
    for (size_t i = 0; names[i]; i++)
        if (strcmp(names[i], keyword->text) == 0)
            return i;
    rx_script_fail(s, keyword, RX_CODE_UNSUPPORTED, "the argument `%.80s` of `%.80s` is not read",
                   keyword->text, call->text);
}

void rx_script_arguments(rx_script *s, const rx_py *call, const char *const *names, size_t required,
                         const rx_py **out) {
    size_t count = 0;
    for (; names[count]; count++)
        out[count] = NULL;
    for (size_t i = 0; i < call->items.count; i++) {
        const rx_py *item = call->items.items[i];
        bool is_keyword = item->kind == RX_PY_KEYWORD;
        size_t position = is_keyword ? position_of(s, call, item, names) : i;
        if (position >= count || out[position])
            rx_script_fail(s, item, RX_CODE_ARGUMENT_COUNT, "`%.80s` gets an argument too many",
                           call->text);
        const rx_py *value = rx_script_resolve(s, is_keyword ? item->right : item);
        out[position] = rx_py_given(value) ? value : NULL;
    }
    for (size_t i = 0; i < required; i++)
        if (!out[i])
            rx_script_fail(s, call, RX_CODE_ARGUMENT_COUNT, "`%.80s` needs its argument `%s`",
                           call->text, names[i]);
}

const rx_py *rx_script_keyword(rx_script *s, const rx_py *call, const char *name) {
    for (size_t i = 0; i < call->items.count; i++)
        if (rx_py_is(call->items.items[i], RX_PY_KEYWORD, name))
            return rx_script_resolve(s, call->items.items[i]->right);
    return NULL;
}

rx_py_list rx_script_items(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    if (node->kind == RX_PY_LIST)
        return node->items;
    return (rx_py_list){RX_COPY_ARRAY(s->arena, const rx_py *, &node, 1), 1, 1};
}

/* ---- Strings and numbers ---- */

const char *rx_script_string(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    if (rx_py_is(node, RX_PY_CALL, "R.str") && node->items.count == 1)
        node = node->items.items[0];
    if (node->kind != RX_PY_STRING)
        rx_script_unread(s, node, "a string");
    return node->text;
}

int64_t rx_script_integer(rx_script *s, const rx_py *node) {
    int64_t value;
    const rx_json *literal = rx_script_literal(s, node);
    if (!literal || !rx_json_to_int(literal, &value))
        rx_script_unread(s, node, "an integer");
    return value;
}

const char *rx_dtype_in_name(const char *name) {
    rx_dtype dtype = strncmp(name, "T.", 2) == 0 ? rx_dtype_named(name + 2) : RX_DTYPE_UNKNOWN;
    return dtype == RX_DTYPE_UNKNOWN ? NULL : rx_dtype_name(dtype);
}

const char *rx_script_dtype(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    if (!node)
        return NULL;
    if (node->kind == RX_PY_NAME && rx_dtype_in_name(node->text))
        return rx_dtype_in_name(node->text);
    const char *name = rx_script_string(s, node);
    return *name && strcmp(name, "void") != 0 ? name : NULL;
}

rx_json *rx_script_non_finite(rx_script *s, const char *word) {
    static const char *const words[][2] = {
        {"inf", "Infinity"}, {"+inf", "Infinity"}, {"-inf", "-Infinity"}, {"nan", "NaN"}};
    for (size_t i = 0; i < RX_COUNT_OF(words); i++)
        if (strcasecmp(word, words[i][0]) == 0)
            return rx_tree_number(&s->tree, (rx_bytes){words[i][1], strlen(words[i][1])});
    return NULL;
}

static rx_json *bare_literal(rx_script *s, const rx_py *node) {
    if (node->kind == RX_PY_NUMBER)
        return rx_tree_number(&s->tree, (rx_bytes){node->text, strlen(node->text)});
    if (rx_py_is(node, RX_PY_NAME, "True") || rx_py_is(node, RX_PY_NAME, "False"))
        return rx_tree_bool(&s->tree, *node->text == 'T');
    return NULL;
}

rx_json *rx_script_literal(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    s->tree.place = node->place;
    if (rx_py_is(node, RX_PY_UNARY, "-") && rx_py_is(node->left, RX_PY_CALL, "float") &&
        node->left->items.count == 1 && rx_py_is(node->left->items.items[0], RX_PY_STRING, "inf"))
        return rx_script_non_finite(s, "-inf");
    bool is_wrapped = node->kind == RX_PY_CALL && node->items.count == 1 &&
                      (rx_dtype_in_name(node->text) || strcmp(node->text, "float") == 0);
    if (!is_wrapped)
        return bare_literal(s, node);
    const rx_py *inner = rx_script_resolve(s, node->items.items[0]);
    return inner->kind == RX_PY_STRING ? rx_script_non_finite(s, inner->text)
                                       : bare_literal(s, inner);
}

/* ---- Constants ---- */

static rx_json *elements(rx_script *s, const rx_py *node) {
    node = rx_script_resolve(s, node);
    rx_script_enter(s, node);
    rx_json *value;
    if (node->kind == RX_PY_NUMBERS) {
        value = rx_tree_bulk(&s->tree, node->numbers.end, node->numbers.count);
    } else if (node->kind == RX_PY_LIST) {
        value = rx_tree_array(&s->tree);
        for (size_t i = 0; i < node->items.count; i++)
            rx_tree_add(value, elements(s, node->items.items[i]));
    } else {
        value = node->kind == RX_PY_STRING ? rx_script_non_finite(s, node->text)
                                           : rx_script_literal(s, node);
    }
    if (!value)
        rx_script_unread(s, node, "the elements of a constant");
    rx_script_leave(s);
    return value;
}

/* Without a dtype, TVM makes integers int32. */
static const char *natural_dtype(const rx_json *data) {
    rx_dtype dtype = rx_json_natural_dtype(data);
    return rx_dtype_name(dtype == RX_INT64 ? RX_INT32 : dtype);
}

rx_json *rx_script_constant(rx_script *s, const rx_py *call) {
    const rx_py *args[2];
    rx_script_arguments(s, call, RX_KEYS("value", "dtype"), 1, args);
    rx_json *tensor = rx_tree_object(&s->tree);
    const rx_json *data = rx_tree_set(tensor, "data", elements(s, args[0]));
    const char *dtype = rx_script_dtype(s, args[1]);
    s->tree.place = args[1] ? args[1]->place : call->place;
    rx_tree_set_string(tensor, "dtype", dtype ? dtype : natural_dtype(data));
    return rx_tree_wrap("const", tensor);
}

bool rx_script_is_metadata(const rx_script *s, const rx_py *node) {
    return node->kind == RX_PY_INDEX && node->left->kind == RX_PY_INDEX &&
           rx_py_is(node->left->left, RX_PY_NAME, "metadata") && node->items.count == 1 &&
           node->left->items.count == 1 && !rx_script_meaning(s, node->left->left);
}

/* NULL unless `type` is that of a tensor, with a dtype and numbers for extents. */
static rx_json *absent_tensor(rx_script *s, const rx_py *type) {
    const char *head = rx_py_head(type);
    if (strcmp(head, "R.Tensor") != 0 && strcmp(head, "T.Buffer") != 0)
        return NULL;
    size_t scope = s->defined.count;
    const rx_json *known = rx_script_type(s, type), *shape = rx_json_get(known, "shape");
    rx_script_end_scope(s, scope);
    if (!rx_json_is(shape, RX_JSON_ARRAY) || !rx_json_get(known, "dtype"))
        return NULL;
    RX_JSON_EACH (extent, shape)
        if (extent->kind != RX_JSON_NUMBER)
            return NULL;
    rx_json *tensor = rx_tree_wrap("shape", rx_tree_copy(&s->tree, shape));
    rx_tree_set(tensor, "dtype", rx_tree_copy(&s->tree, rx_json_get(known, "dtype")));
    return tensor;
}

static rx_json *absent_constant(rx_script *s, const rx_py *node, rx_json *tensor) {
    if (!s->lacks_weights) {
        rx_diagnostic *note =
            rx_py_complain(&s->parser, node->place, RX_CODE_WEIGHTS_ABSENT,
                           "the script leaves out its constants, so it can be checked but not run");
        note->severity = RX_NOTE;
        note->hint = "`mod.script(show_meta=True)` prints them too";
    }
    s->lacks_weights = true;
    tensor->start = s->tree.place = node->place;
    rx_tree_set(tensor, "absent", rx_tree_bool(&s->tree, true));
    return rx_tree_wrap("const", tensor);
}

rx_json *rx_script_weight(rx_script *s, const rx_py *call) {
    const rx_py *args[3];
    rx_script_arguments(s, call, RX_KEYS("shape", "dtype", "base64"), 2, args);
    rx_json *tensor = rx_tree_wrap("shape", rx_script_dims(s, args[0]));
    rx_tree_set_string(tensor, "dtype", rx_script_dtype(s, args[1]));
    if (!args[2])
        return absent_constant(s, call, tensor);
    rx_tree_set_string(tensor, "base64", rx_script_string(s, args[2]));
    return rx_tree_wrap("const", tensor);
}

/* Even an absent constant has a type. So one of which nothing is known is its absent bytes, passed
 * through a call whose result is any tensor. */
static rx_json *untyped_constant(rx_script *s, const rx_py *node) {
    s->has_untyped_weight = true;
    s->tree.place = node->place;
    rx_json *bytes = rx_script_named(s, "dtype", "uint8");
    rx_tree_set(bytes, "shape", rx_tree_array(&s->tree));
    rx_json *call = rx_script_named(s, "op", "call_pure_packed");
    rx_json *args = rx_tree_set(call, "args", rx_tree_array(&s->tree));
    rx_tree_add(args, rx_script_named(s, "extern", "metadata"));
    rx_tree_add(args, absent_constant(s, node, bytes));
    rx_json *results = rx_tree_set(call, "sinfo_args", rx_tree_array(&s->tree));
    rx_tree_add(results, rx_script_named(s, "kind", "tensor"));
    return call;
}

rx_json *rx_script_metadata_constant(rx_script *s, const rx_py *node, const rx_py *type) {
    const char *key = rx_script_string(s, node->left->items.items[0]);
    int64_t index = rx_script_integer(s, node->items.items[0]);
    if (!strstr(key, "Const"))
        rx_script_fail(s, node, RX_CODE_UNSUPPORTED, "of the metadata, only constants are read");
    if (!s->metadata) {
        rx_json *tensor = absent_tensor(s, type);
        return tensor ? absent_constant(s, node, tensor) : untyped_constant(s, node);
    }
    const rx_tensor *tensor = rx_tvm_metadata_constant(s->metadata, key, index);
    if (!tensor)
        rx_script_fail(s, node, RX_CODE_INVALID_TVM, "the metadata has no such constant");
    s->tree.place = node->place;
    return rx_tree_wrap("const", rx_tree_tensor(&s->tree, tensor));
}
