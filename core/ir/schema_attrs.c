#include <string.h>

#include "base/words.h"
#include "ir/schema.h"

static const char *attr_string(rx_builder *b, const rx_attr *value) {
    rx_text text = {.arena = b->arena};
    rx_attr_print(&text, value);
    return rx_text_string(&text);
}

static const char *kind_phrase(rx_attr_kind kind) {
    switch (kind) {
    case RX_ATTR_BOOL:
        return "true or false";
    case RX_ATTR_INT:
        return "an integer";
    case RX_ATTR_FLOAT:
        return "a number";
    case RX_ATTR_DTYPE:
        return "a dtype";
    case RX_ATTR_INTS:
        return "an integer or a list of integers";
    case RX_ATTR_FLOATS:
        return "a list of numbers";
    case RX_ATTR_STRING:
    case RX_ATTR_EXPRESSION:
        return "a string";
    default:
        return "a value";
    }
}

static bool check_choice(rx_builder *b, const rx_attr_spec *spec, const char *value) {
    size_t value_length = strlen(value);
    for (const char *choice = spec->choices;; choice++) {
        size_t length = strcspn(choice, "|");
        if (length == value_length && strncmp(choice, value, length) == 0)
            return true;
        choice += length;
        if (!*choice)
            break;
    }
    rx_suggestion nearest = {.wanted = value};
    rx_text listed = {.arena = b->arena};
    char *rest = rx_string_copy(b->arena, spec->choices, strlen(spec->choices));
    for (const char *choice; (choice = strsep(&rest, "|"));) {
        rx_suggest(&nearest, choice);
        rx_text_printf(&listed, "%s\"%s\"", listed.length == 0 ? "" : rest ? ", " : " or ", choice);
    }
    rx_diagnostic *error = rx_complain(b, rx_at_attr(b, spec->name), RX_CODE_INVALID_ATTRIBUTE,
                                       "attribute `%s` must be %s, not \"%s\"", spec->name,
                                       rx_text_string(&listed), value);
    rx_hint_nearest(b->diagnostics, error, &nearest);
    return false;
}

/* TVM writes "no dtype" as "void" or as an empty string. */
static bool means_null(const rx_attr_spec *spec, const rx_attr *value) {
    if (value->kind == RX_ATTR_STRING)
        return !value->string || (spec->kind == RX_ATTR_DTYPE &&
                                  (!*value->string || strcmp(value->string, "void") == 0));
    return value->kind == RX_ATTR_NULL ||
           (value->kind == RX_ATTR_DTYPE && value->dtype == RX_DTYPE_UNKNOWN);
}

static bool read_attr(rx_builder *b, const rx_attr_spec *spec, const rx_attr *value, rx_attr *out) {
    bool is_null = means_null(spec, value);
    *out = (rx_attr)RX_NONE;
    if (is_null ? spec->nullable || spec->fallback.kind == RX_ATTR_NULL
                : rx_attr_convert(b->arena, value, spec->kind, out))
        return is_null || !spec->choices || check_choice(b, spec, out->string);

    bool misspelt_dtype = !is_null && spec->kind == RX_ATTR_DTYPE && value->kind == RX_ATTR_STRING;
    rx_diagnostic *error =
        rx_complain(b, rx_at_attr(b, spec->name),
                    misspelt_dtype ? RX_CODE_UNKNOWN_DTYPE : RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `%s` must be %s, not %s", spec->name, kind_phrase(spec->kind),
                    is_null ? "null" : attr_string(b, value));
    if (misspelt_dtype)
        rx_hint_nearest(b->diagnostics, error,
                        &(rx_suggestion){.best = rx_dtype_nearest(value->string)});
    return false;
}

/* Returns the attribute that was probably meant, or NULL. */
static const char *report_unknown(rx_builder *b, const rx_op *op, const char *name) {
    rx_diagnostic *error = rx_complain(b, rx_at_attr(b, name), RX_CODE_UNKNOWN_ATTRIBUTE,
                                       "there is no attribute `%s`", name);
    for (size_t i = 0; i < rx_op_param_count(op); i++) {
        if (strcmp(op->params[i].name, name) == 0) {
            rx_hint(b->diagnostics, error, "`%s` is argument %zu, and goes in \"args\"", name, i);
            return NULL;
        }
    }
    rx_suggestion nearest = {.wanted = name};
    rx_text listed = {.arena = b->arena};
    for (size_t i = 0; i < rx_op_attr_count(op); i++) {
        rx_suggest(&nearest, op->attrs[i].name);
        rx_text_printf(&listed, "%s`%s`", i ? ", " : "", op->attrs[i].name);
    }
    if (!rx_hint_nearest(b->diagnostics, error, &nearest))
        rx_hint(b->diagnostics, error, "it takes %s", op->attrs ? rx_text_string(&listed) : "none");
    return nearest.best;
}

static size_t position_of(const rx_op *op, size_t count, const char *name) {
    size_t index = 0;
    while (index < count && !rx_same_name(op->attrs[index].name, name))
        index++;
    return index;
}

bool rx_check_attrs(rx_builder *b, rx_node *call, rx_attrs given) {
    const rx_op *op = call->op;
    size_t count = rx_op_attr_count(op);
    rx_attr *attrs = RX_NEW_ARRAY(b->arena, rx_attr, count);
    call->attrs = attrs;
    bool valid = true;
    for (size_t i = 0; i < given.count; i++) {
        size_t index = position_of(op, count, given.items[i].name);
        if (index < count) {
            valid &= read_attr(b, &op->attrs[index], &given.items[i].value, &attrs[index]);
            continue;
        }
        valid = false;
        /* That the attribute which was meant is missing only follows from this error. */
        const char *meant = report_unknown(b, op, given.items[i].name);
        if (meant)
            attrs[position_of(op, count, meant)].kind = RX_ATTR_NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const rx_attr_spec *spec = &op->attrs[i];
        if (attrs[i].kind != RX_ATTR_MISSING)
            continue;
        if (spec->fallback.kind == RX_ATTR_MISSING) {
            rx_complain(b, "/attrs", RX_CODE_MISSING_ATTRIBUTE, "attribute `%s` (%s) is required",
                        spec->name, kind_phrase(spec->kind));
            valid = false;
        } else if (spec->fallback.kind == spec->kind) {
            attrs[i] = spec->fallback;
        } else {
            valid &= read_attr(b, spec, &spec->fallback, &attrs[i]);
        }
    }
    return valid;
}
