/* The list of operators, from their descriptors. */
#include <string.h>

#include "formats/json/attrs.h"
#include "formats/json/writer.h"
#include "ops/registry.h"
#include "service/job.h"

static void put_dtype_classes(rx_text *out, unsigned dtypes) {
    static const struct {
        rx_dtype_class bit;
        const char *name;
    } classes[] = {
        {RX_BOOLS, "bool"}, {RX_SIGNED, "int"}, {RX_UNSIGNED, "uint"}, {RX_FLOATS, "float"}};
    rx_json_open_member(out, "dtypes", '[');
    for (size_t i = 0; i < RX_COUNT_OF(classes); i++)
        if (dtypes & classes[i].bit)
            rx_json_put_string(out, classes[i].name);
    rx_json_close(out, ']');
}

static void put_param(rx_text *out, const rx_param *param) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", param->name);
    rx_json_string_member(out, "kind", rx_param_kind_name(param->kind));
    if (param->dtypes)
        put_dtype_classes(out, param->dtypes);
    if (param->flags & RX_OPTIONAL)
        rx_json_bool_member(out, "optional", true);
    if (param->flags & RX_VARIADIC)
        rx_json_bool_member(out, "variadic", true);
    if (param->flags & RX_SAME_DTYPE)
        rx_json_bool_member(out, "same_dtype", true);
    rx_json_close(out, '}');
}

static void put_attr_spec(rx_text *out, const rx_attr_spec *spec) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", spec->name);
    rx_json_string_member(out, "kind", rx_attr_kind_name(spec->kind));
    if (spec->fallback.kind == RX_ATTR_MISSING) {
        rx_json_bool_member(out, "required", true);
    } else {
        rx_json_key(out, "default");
        rx_json_put_attr(out, &spec->fallback);
    }
    if (spec->choices) {
        rx_json_open_member(out, "choices", '[');
        for (const char *at = spec->choices; at; at = strchr(at, '|') ? strchr(at, '|') + 1 : NULL)
            rx_json_put_chars(out, at, strcspn(at, "|"));
        rx_json_close(out, ']');
    }
    rx_json_close(out, '}');
}

static void put_op(rx_text *out, const rx_op *op) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", op->name);
    rx_json_string_member(out, "doc", op->doc);
    rx_json_open_member(out, "args", '[');
    for (size_t i = 0; i < rx_op_param_count(op); i++)
        put_param(out, &op->params[i]);
    rx_json_close(out, ']');
    rx_json_open_member(out, "attrs", '[');
    for (size_t i = 0; i < rx_op_attr_count(op); i++)
        put_attr_spec(out, &op->attrs[i]);
    rx_json_close(out, ']');
    rx_json_bool_member(out, "sinfo_args", (op->flags & RX_OP_TAKES_SINFO) != 0);
    rx_json_bool_member(out, "pure", !(op->flags & RX_OP_IMPURE));
    rx_json_bool_member(out, "primitive", rx_op_is_primitive(op));
    rx_json_bool_member(out, "differentiable", rx_op_is_differentiable(op));
    rx_json_close(out, '}');
}

static void put_ops(rx_job *job, rx_text *out) {
    if (!rx_is_sound(&job->space))
        return;
    rx_json_open_member(out, "ops", '[');
    for (size_t i = 0; i < rx_op_count(); i++)
        put_op(out, rx_op_at(i));
    rx_json_close(out, ']');
}

static void print_op(rx_text *out, const rx_op *op) {
    rx_text_printf(out, "%s(", op->name);
    size_t param_count = rx_op_param_count(op);
    for (size_t i = 0; i < param_count; i++) {
        const rx_param *param = &op->params[i];
        rx_text_printf(out, "%s%s%s%s: %s", i ? ", " : "", param->flags & RX_VARIADIC ? "*" : "",
                       param->name, param->flags & RX_OPTIONAL ? "?" : "",
                       rx_param_kind_name(param->kind));
    }
    for (size_t i = 0; i < rx_op_attr_count(op); i++) {
        const rx_attr_spec *spec = &op->attrs[i];
        rx_text_printf(out, "%s%s=", i || param_count ? ", " : "", spec->name);
        if (spec->fallback.kind == RX_ATTR_MISSING)
            rx_text_printf(out, "<%s>", rx_attr_kind_name(spec->kind));
        else
            rx_attr_print(out, &spec->fallback);
    }
    rx_text_printf(out, ")%s\n    %s\n", rx_op_is_primitive(op) ? "  [primitive]" : "",
                   op->doc ? op->doc : "");
}

static void print_ops(rx_job *job, rx_text *out) {
    for (size_t i = 0; rx_is_sound(&job->space) && i < rx_op_count(); i++)
        print_op(out, rx_op_at(i));
}

const rx_service_action rx_ops_action = {"ops", rx_reject_module, put_ops, print_ops};
