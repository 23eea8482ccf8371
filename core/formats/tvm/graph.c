#include "formats/tvm/graph.h"

#include <ctype.h>
#include <string.h>

#include "formats/decimal.h"
#include "formats/json/scan.h"
#include "formats/tvm/names.h"

static bool is_release(const char *version, const char *release) {
    size_t length = strlen(release);
    return strncmp(version, release, length) == 0 && !isdigit((unsigned char)version[length]);
}

/* Older releases keep their version in `attrs`. */
static void check_version(rx_tvm *t, const rx_json *document) {
    const rx_json *json = rx_json_get(rx_json_get(document, "metadata"), "tvm_version");
    json = json ? json : rx_json_get(rx_json_get(document, "attrs"), "tvm_version");
    const char *version = rx_json_string(json);
    t->boxes_integers = version && is_release(version, "0.27");
    if (version && (t->boxes_integers || is_release(version, "0.26")))
        return;
    const char *source =
        version ? rx_format(t->reader.arena, "is from TVM %s", version) : "names no `tvm_version`";
    rx_json_complain(&t->reader, json ? json : document, RX_CODE_UNSUPPORTED,
                     "the document %s, but only the layouts of TVM 0.26 and 0.27 can be read",
                     source)
        ->hint = "save the module with one of those releases, or export it to ONNX";
    rx_abandon();
}

rx_tvm_node *rx_tvm_open(rx_tvm *t, const rx_json *document) {
    const rx_json_reader *reader = &t->reader;
    check_version(t, document);
    const rx_json *nodes = rx_json_expect(reader, rx_json_get(document, "nodes"), RX_JSON_ARRAY);
    t->nodes = RX_NEW_ARRAY(reader->arena, rx_tvm_node, nodes->count);
    RX_JSON_EACH (json, nodes) {
        rx_json_expect(reader, json, RX_JSON_OBJECT);
        const char *type =
            rx_json_expect_string(reader, rx_json_require(reader, json, "type", "a node"));
        const char *dot = strrchr(type, '.');
        t->nodes[json->index] =
            (rx_tvm_node){json, rx_json_get(json, "data"), type, dot ? dot + 1 : type};
    }
    const rx_json *root = rx_json_require(reader, document, "root_index", "a TVM document");
    if ((uint64_t)rx_json_expect_int(reader, root) >= nodes->count)
        rx_json_expected(reader, root, "the index of a node");
    return &t->nodes[rx_json_expect_int(reader, root)];
}

void rx_tvm_fail(rx_tvm *t, const rx_tvm_node *node, rx_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = rx_vformat(t->reader.arena, format, arguments);
    va_end(arguments);
    rx_json_complain(&t->reader, node->json, code, "%s", message);
    rx_abandon();
}

void rx_tvm_unsupported(rx_tvm *t, const rx_tvm_node *node, const char *role) {
    rx_tvm_fail(t, node, RX_CODE_UNSUPPORTED, "TVM's `%s` is not supported as %s", node->type,
                role);
}

bool rx_tvm_is(const rx_tvm_node *node, const char *kind) {
    return strcmp(node->kind, kind) == 0;
}

rx_tvm_node *rx_tvm_follow(rx_tvm *t, const rx_tvm_node *from, const rx_json *reference) {
    int64_t index = rx_json_expect_int(&t->reader, reference);
    if (index < 0 || index >= from - t->nodes)
        rx_json_expected(&t->reader, reference, "the index of an earlier node");
    return &t->nodes[index];
}

static const rx_json *data_of(rx_tvm *t, const rx_tvm_node *node) {
    return rx_json_require(&t->reader, node->json, "data", node->type);
}

const rx_json *rx_tvm_plain(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    const rx_json *json = rx_json_get(node->data, field);
    if (!json)
        rx_tvm_fail(t, node, RX_CODE_INVALID_TVM,
                    "a node with the field `%s` is needed, unlike this `%s`", field, node->type);
    return json;
}

rx_tvm_node *rx_tvm_field(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    return rx_tvm_follow(t, node, rx_tvm_plain(t, node, field));
}

rx_tvm_node *rx_tvm_optional(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    rx_tvm_node *value = rx_json_get(node->data, field) ? rx_tvm_field(t, node, field) : NULL;
    return value && !rx_tvm_is(value, "None") ? value : NULL;
}

rx_tvm_list rx_tvm_items(rx_tvm *t, rx_tvm_node *node) {
    if (node->list.items)
        return node->list;
    const rx_json *array = rx_json_expect(&t->reader, data_of(t, node), RX_JSON_ARRAY);
    if (rx_tvm_is(node, "Map") && array->count % 2)
        rx_json_expected(&t->reader, array, "pairs of a key and a value");
    rx_tvm_list list = {RX_NEW_ARRAY(t->reader.arena, rx_tvm_node *, array->count), array->count};
    RX_JSON_EACH (item, array)
        list.items[item->index] = rx_tvm_follow(t, node, item);
    return node->list = list;
}

rx_tvm_list rx_tvm_list_field(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    return rx_tvm_items(t, rx_tvm_field(t, node, field));
}

const char *rx_tvm_string(rx_tvm *t, const rx_tvm_node *node) {
    const char **string = &t->nodes[node->json->index].string;
    if (!*string)
        *string = rx_json_expect_string(&t->reader, data_of(t, node));
    return *string;
}

const char *rx_tvm_string_field(rx_tvm *t, const rx_tvm_node *node, const char *field) {
    return rx_tvm_string(t, rx_tvm_field(t, node, field));
}

int64_t rx_tvm_integer(rx_tvm *t, const rx_tvm_node *node) {
    if (!t->boxes_integers)
        return rx_json_expect_int(&t->reader, rx_tvm_plain(t, node, "value"));
    const rx_tvm_node *box = rx_tvm_field(t, node, "value");
    if (!rx_tvm_is(box, "BigInt"))
        return rx_json_expect_int(&t->reader, data_of(t, box));
    const char *digits = rx_tvm_string(t, box), *end = digits + strlen(digits);
    uint64_t magnitude;
    if (rx_json_number_end(digits, end) == end) {
        rx_decimal decimal = rx_decimal_read(digits, end);
        if (!decimal.negative && rx_decimal_magnitude(&decimal, &magnitude) == RX_WHOLE)
            return (int64_t)magnitude;
    }
    rx_json_expected(&t->reader, box->data, "an integer that fits in 64 bits");
}

const char *rx_tvm_dtype(rx_tvm *t, const rx_tvm_node *type) {
    if (!type || !rx_tvm_is(type, "PrimType"))
        return NULL;
    const char *name = rx_json_expect_string(&t->reader, rx_tvm_plain(t, type, "dtype"));
    if (!*name || strcmp(name, "void") == 0)
        return NULL;
    if (rx_dtype_named(name) == RX_DTYPE_UNKNOWN)
        rx_tvm_fail(t, type, RX_CODE_UNSUPPORTED, "the dtype `%s` is not supported", name);
    return rx_dtype_name(rx_dtype_named(name));
}

const char *rx_tvm_scalar_dtype(rx_tvm *t, const rx_tvm_node *expression) {
    return rx_tvm_dtype(t, rx_tvm_optional(t, expression, "ty"));
}

void rx_tvm_enter(rx_tvm *t, const rx_tvm_node *node) {
    if (++t->depth > RX_MAX_JSON_DEPTH)
        rx_tvm_fail(t, node, RX_CODE_LIMIT_EXCEEDED, "nodes nest past the limit of %d levels",
                    RX_MAX_JSON_DEPTH);
    if (++t->steps > RX_MAX_JSON_VALUES)
        rx_tvm_fail(t, node, RX_CODE_LIMIT_EXCEEDED,
                    "written out, the module passes the limit of %d nodes", RX_MAX_JSON_VALUES);
}

void rx_tvm_leave(rx_tvm *t) {
    t->depth--;
}

void rx_tvm_mark_origin(rx_tvm *t, const rx_tvm_node *node) {
    t->tree.place = node->json->index;
}

/* ---- Variables ---- */

static rx_tvm_variable *new_variable(rx_tvm *t, rx_tvm_node *node) {
    if (!rx_tvm_is_variable(node))
        rx_tvm_unsupported(t, node, "a variable");
    const char *hint = rx_tvm_string_field(t, node, "name");
    bool is_in_expressions =
        rx_tvm_is(t->function->node, "PrimFunc") || rx_tvm_scalar_dtype(t, node);
    rx_tvm_variable *variable = RX_NEW(t->reader.arena, rx_tvm_variable);
    variable->name =
        rx_tvm_unique_name(&t->taken_names, t->reader.arena,
                           is_in_expressions ? rx_tvm_identifier(t->reader.arena, hint) : hint);
    variable->owner = t->function;
    rx_table_set_address(&t->variables, t->reader.arena, node, variable);
    return variable;
}

rx_tvm_variable *rx_tvm_use(rx_tvm *t, rx_tvm_node *node) {
    rx_tvm_variable *variable = rx_table_get_address(&t->variables, node);
    if (!variable)
        return new_variable(t, node);
    rx_tvm_function *user = t->function;
    if (variable->owner != user && variable->closure != user &&
        !rx_table_get_address(&user->is_captured, node)) {
        rx_table_set_address(&user->is_captured, t->reader.arena, node, node);
        RX_PUSH(t->reader.arena, &user->captures, node);
    }
    return variable;
}
