#include "formats/module/tree.h"

#include <string.h>

#include "formats/json/scan.h"
#include "relax/limits.h"

/* An array or an object that is built, and can grow at its end. */
typedef struct container {
    rx_json value;
    rx_json *last;
} container;

static rx_tree *tree_of(const rx_json *value) {
    return (rx_tree *)value->document;
}

rx_tree rx_tree_for(rx_arena *arena, rx_bytes text) {
    return (rx_tree){{{rx_json_locate}, arena, text.data, text}};
}

void rx_tree_charge(rx_tree *tree, size_t size) {
    tree->size += size;
    if (tree->limit && tree->size > tree->limit)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "written out, the module would pass its limit of %zu bytes (%s)", tree->limit,
                 tree->limit_name);
}

/* `size` is what it takes as JSON, without its items. */
static rx_json *make(rx_tree *tree, rx_json_kind kind, rx_json_form form, size_t size) {
    if (++tree->count > RX_MAX_JSON_VALUES)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "the module has more than %d values beside its tensor data", RX_MAX_JSON_VALUES);
    rx_tree_charge(tree, size);
    rx_arena *arena = tree->document.arena;
    rx_json *value =
        kind >= RX_JSON_ARRAY ? &RX_NEW(arena, container)->value : RX_NEW(arena, rx_json);
    value->kind = kind;
    value->form = form;
    value->start = value->key_start = tree->place;
    value->document = &tree->document;
    return value;
}

/* ---- Values ---- */

static rx_json *spelt(rx_tree *tree, rx_json_kind kind, const char *spelling) {
    size_t quotes = kind == RX_JSON_STRING ? 2 : 0;
    rx_json *value = make(tree, kind, RX_JSON_BUILT, strlen(spelling) + quotes);
    value->string = spelling;
    return value;
}

rx_json *rx_tree_null(rx_tree *tree) {
    return spelt(tree, RX_JSON_NULL, "null");
}

rx_json *rx_tree_bool(rx_tree *tree, bool value) {
    return spelt(tree, RX_JSON_BOOL, value ? "true" : "false");
}

rx_json *rx_tree_number(rx_tree *tree, rx_bytes spelling) {
    return spelt(tree, RX_JSON_NUMBER,
                 rx_string_copy(tree->document.arena, spelling.data, spelling.size));
}

rx_json *rx_tree_string(rx_tree *tree, const char *string) {
    return string ? spelt(tree, RX_JSON_STRING, string) : NULL;
}

rx_json *rx_tree_int(rx_tree *tree, int64_t value) {
    rx_json *number = make(tree, RX_JSON_NUMBER, RX_JSON_INTEGER, 1);
    number->integer = value;
    return number;
}

rx_json *rx_tree_infix(rx_tree *tree, const struct rx_syntax *infix) {
    rx_json *string = make(tree, RX_JSON_STRING, RX_JSON_INFIX, 2);
    string->infix = infix;
    return string;
}

rx_json *rx_tree_tensor(rx_tree *tree, const struct rx_tensor *tensor) {
    rx_json *object = make(tree, RX_JSON_OBJECT, RX_JSON_TENSOR, 2);
    object->tensor = tensor;
    return object;
}

rx_json *rx_tree_bulk(rx_tree *tree, size_t end, size_t count) {
    rx_json *array = make(tree, RX_JSON_ARRAY, RX_JSON_PARSED, 2);
    array->bulk = true;
    array->end = end;
    array->count = count;
    return array;
}

rx_json *rx_tree_copy(rx_tree *tree, const rx_json *value) {
    if (value->kind == RX_JSON_STRING)
        return rx_tree_string(tree, rx_json_string(value));
    if (value->kind < RX_JSON_STRING) {
        rx_bytes text = rx_json_text(value);
        return spelt(tree, value->kind, rx_string_copy(tree->document.arena, text.data, text.size));
    }
    rx_json *copy = make(tree, value->kind, RX_JSON_BUILT, 2);
    RX_JSON_EACH (item, value)
        rx_tree_set(copy, item->key, rx_tree_copy(tree, item));
    return copy;
}

/* ---- Containers ---- */

rx_json *rx_tree_array(rx_tree *tree) {
    return make(tree, RX_JSON_ARRAY, RX_JSON_BUILT, 2);
}

rx_json *rx_tree_object(rx_tree *tree) {
    return make(tree, RX_JSON_OBJECT, RX_JSON_BUILT, 2);
}

static void append(rx_json *parent, rx_json *item) {
    container *list = (container *)parent;
    if (list->last)
        list->last->next = item;
    else
        parent->first = item;
    list->last = item;
    item->parent = parent;
    item->next = NULL;
    item->index = (uint32_t)parent->count++;
}

rx_json *rx_tree_set(rx_json *object, const char *key, rx_json *value) {
    if (!value)
        return NULL;
    size_t comma = object->count > 0;
    rx_tree_charge(tree_of(object), comma + (key ? strlen(key) + strlen("\"\":") : 0));
    value->key = key;
    append(object, value);
    return value;
}

rx_json *rx_tree_add(rx_json *array, rx_json *item) {
    return rx_tree_set(array, NULL, item);
}

rx_json *rx_tree_set_string(rx_json *object, const char *key, const char *string) {
    return rx_tree_set(object, key, rx_tree_string(tree_of(object), string));
}

rx_json *rx_tree_set_named(rx_json *object, const rx_json *name, rx_json *value) {
    if (!value->bulk)
        value->key_start = name->start;
    return rx_tree_set(object, name->string, value);
}

rx_json *rx_tree_take_items(rx_json *array) {
    rx_json *first = (rx_json *)array->first;
    array->first = ((container *)array)->last = NULL;
    array->count = 0;
    return first;
}

rx_json *rx_tree_wrap(const char *key, rx_json *value) {
    rx_json *object = rx_tree_object(tree_of(value));
    object->start = object->key_start = value->start;
    rx_tree_set(object, key, value);
    return object;
}

/* The members of an object become the binding's own. */
void rx_tree_bind(rx_json *binding, rx_json *expression) {
    if (expression->kind != RX_JSON_OBJECT) {
        rx_tree_set(binding, "var", expression);
        return;
    }
    for (const rx_json *member = rx_json_first(expression), *next; member; member = next) {
        next = member->next;
        append(binding, (rx_json *)member);
    }
}

/* What is deeper could not be written as JSON and read again. */
static void check(const rx_json *value, int depth, rx_diagnostics *diagnostics) {
    if (value->kind < RX_JSON_ARRAY || value->form != RX_JSON_BUILT)
        return;
    if (depth > RX_MAX_JSON_DEPTH) {
        rx_json_complain(&(rx_json_reader){.diagnostics = diagnostics}, value,
                         RX_CODE_LIMIT_EXCEEDED, "the module nests past the limit of %d levels",
                         RX_MAX_JSON_DEPTH);
        rx_abandon();
    }
    rx_json_reject_repeated_keys(value, diagnostics);
    RX_JSON_EACH (item, value)
        check(item, depth + 1, diagnostics);
}

const rx_json *rx_tree_finish(const rx_json *module, rx_diagnostics *diagnostics) {
    check(module, 1, diagnostics);
    return module;
}
