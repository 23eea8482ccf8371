/* A call of an operator: the schema, then the infer hook, then the device. */
#include "ir/schema.h"
#include "ir/scope.h"

static void find_device(rx_builder *b, const rx_node *call, size_t index, const rx_type *type,
                        const char **device) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        find_device(b, call, index, type->fields[i], device);
    if (!type->vdevice)
        return;
    if (*device && !rx_same_device(*device, type->vdevice)) {
        rx_diagnostic *error = rx_complain(b, rx_at_arg(b, index), RX_CODE_DEVICE_MISMATCH,
                                           "%s is on %s, but an earlier operand is on %s",
                                           rx_describe_arg(b, call, index), type->vdevice, *device);
        rx_hint(b->diagnostics, error, "move one with to_vdevice");
        rx_abandon();
    }
    *device = type->vdevice;
}

static const rx_type *on_device(rx_arena *arena, const rx_type *type, const char *device) {
    if (type->kind == RX_TYPE_TENSOR) {
        rx_type *copy = rx_type_copy(arena, type);
        copy->vdevice = device;
        return copy;
    }
    if (type->kind != RX_TYPE_TUPLE)
        return type;
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = on_device(arena, type->fields[i], device);
    return rx_type_with_fields(arena, type, fields);
}

static void read_sinfo_args(rx_builder *b, rx_node *call, rx_call_parts parts) {
    if (parts.sinfo_count > 0 && !(call->op->flags & RX_OP_TAKES_SINFO))
        rx_fail(b, "/sinfo_args", RX_CODE_INVALID_ARGUMENT, "takes no sinfo_args");
    for (size_t i = 0; i < parts.sinfo_count; i++)
        rx_check_type_bound(b, parts.sinfo_args[i]);
    call->sinfo_args =
        RX_COPY_ARRAY(b->arena, const rx_type *, parts.sinfo_args, parts.sinfo_count);
    call->sinfo_count = parts.sinfo_count;
}

rx_node *rx_build_op(rx_builder *b, const rx_op *op, rx_call_parts parts) {
    while (parts.args.count > 0 && !parts.args.items[parts.args.count - 1])
        parts.args.count--;
    rx_node *call = rx_start_node(b, RX_NODE_OP, parts.args);
    for (size_t i = 0; i < call->arg_count; i++)
        call->args[i] = call->args[i] ? call->args[i] : rx_build_null(b);
    call->op = op;

    const rx_node *outer = b->call;
    b->call = call;
    bool valid = rx_check_args(b, call);
    if (!rx_check_attrs(b, call, parts.attrs) || !valid)
        rx_abandon();
    read_sinfo_args(b, call, parts);
    if (op->flags & RX_OP_IMPURE)
        rx_check_may_have_effects(b, op->name);

    const char *device = NULL;
    for (size_t i = 0; !(op->flags & RX_OP_SETS_DEVICE) && i < call->arg_count; i++)
        find_device(b, call, i, call->args[i]->type, &device);
    const rx_type *type = op->infer(b, call);
    rx_check_strings(b, call, type);
    rx_finish_node(b, call, device ? on_device(b->arena, type, device) : type);
    b->call = outer;
    return call;
}
