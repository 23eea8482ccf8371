/* Operators that compute nothing: they give their argument, marked for some pass, or on a device.
 * Every device is the CPU when a module runs. */
#include "ops/toolkit/family.h"

static const rx_type *infer_same(rx_builder *b, const rx_node *call) {
    (void)b;
    return call->args[0]->type;
}

static const rx_type *infer_to_device(rx_builder *b, const rx_node *call) {
    rx_type *moved = rx_type_copy(b->arena, call->args[0]->type);
    moved->vdevice = rx_attr_string(call, "dst_vdevice");
    return moved;
}

static void device_gradient(rx_builder *b, rx_pullback *back) {
    const char *source = back->call->args[0]->type->vdevice;
    back->out[0] = source ? rx_emit(b, "to_vdevice", RX_ARGS(back->gradient),
                                    RX_WITH({"dst_vdevice", RX_STRING(source)}))
                          : back->gradient;
}

static const rx_type *infer_hint(rx_builder *b, const rx_node *call) {
    const char *known = call->args[0]->type->vdevice, *hinted = rx_attr_string(call, "dst_vdevice");
    if (known && !rx_same_device(known, hinted)) {
        rx_diagnostic *error =
            rx_complain(b, rx_at_arg(b, 0), RX_CODE_DEVICE_MISMATCH, "%s is on %s, not on %s",
                        rx_describe_arg(b, call, 0), known, hinted);
        rx_hint(b->diagnostics, error, "to_vdevice moves a tensor");
        rx_abandon();
    }
    return infer_to_device(b, call);
}

static rx_node *legalize_hint(rx_builder *b, const rx_node *call) {
    return rx_emit(b, "to_vdevice", RX_ARGS(call->args[0]),
                   RX_WITH({"dst_vdevice", *rx_attr_of(call, "dst_vdevice")}));
}

static const rx_type *infer_null(rx_builder *b, const rx_node *call) {
    (void)b;
    (void)call;
    return rx_object_type();
}

static rx_node *legalize_null(rx_builder *b, const rx_node *call) {
    (void)call;
    return rx_build_null(b);
}

/* With a gradient hook or RX_OP_NO_GRADIENT, the gradient pass sees a marker before it is gone. */
#define MARKER(op_name, param, kind, more_flags, op_role, gradient_hook, sentence)                 \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS({param, kind}),                  \
        .flags = RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | (more_flags), .role = (op_role),            \
        .infer = infer_same, .legalize = rx_legalize_unchanged, .gradient = (gradient_hook)        \
    }

const rx_op rx_marker_ops[] = {
    {.name = "to_vdevice",
     .doc = "The same tensor on another device.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"dst_vdevice", RX_ATTR_STRING, RX_REQUIRED}),
     .flags = RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD,
     .infer = infer_to_device,
     .gradient = device_gradient,
     .primitive = &rx_primitive_unchanged},
    {.name = "hint_on_device",
     .doc = "States the device of a tensor, which must not have another.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"dst_vdevice", RX_ATTR_STRING, RX_REQUIRED},
                       {"memory_scope", RX_ATTR_STRING, RX_STRING("global")}),
     .flags = RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE,
     .infer = infer_hint,
     .legalize = legalize_hint},
    {.name = "null_value",
     .doc = "The null value.",
     .infer = infer_null,
     .legalize = legalize_null},
    MARKER("builtin.stop_lift_params", "x", RX_TAKES_TENSOR, 0, RX_ROLE_NONE, NULL,
           "Marks a value as no part of the weights' preparation."),
    MARKER("memory.ensure_zero_offset", "data", RX_TAKES_TENSOR, 0, RX_ROLE_NONE, NULL,
           "The same tensor, whose data pointer already includes any offset."),
    MARKER("grad.no_grad", "input", RX_TAKES_ANY, RX_OP_NO_GRADIENT, RX_ROLE_NONE, NULL,
           "Stops the gradient."),
    MARKER("grad.start_checkpoint", "input", RX_TAKES_ANY, 0, RX_ROLE_START_CHECKPOINT,
           rx_identity_gradient, "Marks an input of a part that the gradient computes again."),
    MARKER("grad.end_checkpoint", "input", RX_TAKES_ANY, 0, RX_ROLE_END_CHECKPOINT,
           rx_identity_gradient, "Marks an output of a part that the gradient computes again."),
    {0},
};
