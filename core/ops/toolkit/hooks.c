#include "ops/toolkit/hooks.h"

#include "ops/toolkit/checks.h"
#include "runtime/primitives.h"

const rx_type *rx_infer_like_first(rx_builder *b, const rx_node *call) {
    const rx_type *first = call->args[0]->type;
    return rx_type_like(b->arena, first, first->dtype);
}

rx_node *rx_legalize_unchanged(rx_builder *b, const rx_node *call) {
    (void)b;
    return call->args[0];
}

void rx_identity_gradient(rx_builder *b, rx_pullback *back) {
    (void)b;
    back->out[0] = back->gradient;
}

void rx_lower_axis(const rx_node *call, void *params) {
    ((rx_axis_params *)params)->axis = rx_checked_axis(call, "axis", call->type->rank);
}
