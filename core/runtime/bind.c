/* Holding the values of a run against their types, which also gives the symbols their values. */
#include <inttypes.h>
#include <string.h>

#include "runtime/machine.h"

static bool has_kind(const rx_value *value, const rx_type *type) {
    static const rx_value_kind kinds[] = {
        [RX_TYPE_TENSOR] = RX_VALUE_TENSOR, [RX_TYPE_DTENSOR] = RX_VALUE_TENSOR,
        [RX_TYPE_SHAPE] = RX_VALUE_SHAPE,   [RX_TYPE_PRIM] = RX_VALUE_PRIM,
        [RX_TYPE_TUPLE] = RX_VALUE_TUPLE,   [RX_TYPE_FUNC] = RX_VALUE_FUNCTION};
    return type->kind == RX_TYPE_OBJECT || value->kind == kinds[type->kind];
}

/* Everything but the dimensions, of this value alone and not of its fields. */
static bool has_form(const rx_value *value, const rx_type *type) {
    return has_kind(value, type) && (!type->dtype || type->dtype == value->tensor.dtype) &&
           (!rx_has_rank(type) || type->rank == value->tensor.rank) &&
           (type->kind != RX_TYPE_TUPLE || type->field_count == value->field_count);
}

typedef bool dim_visitor(const rx_machine *m, const rx_dim *dim, int64_t actual);

/* False where a form differs or `visit` says so; it goes on through the other fields even then. */
static bool visit_dims(const rx_machine *m, const rx_value *value, const rx_type *type,
                       dim_visitor *visit) {
    if (!has_form(value, type))
        return false;
    bool fits = true;
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        fits &= visit_dims(m, value->fields[i], type->fields[i], visit);
    for (int axis = 0; axis < type->rank; axis++)
        fits &= visit(m, type->shape[axis], value->tensor.shape[axis]);
    int64_t count = (int64_t)rx_value_count(type);
    for (int64_t i = 0; i < count && count == rx_tensor_count(&value->tensor); i++)
        fits &= visit(m, type->values[i],
                      rx_load_int(type->dtype, rx_tensor_element(&value->tensor, i)));
    return fits;
}

static bool assign(const rx_machine *m, const rx_dim *dim, int64_t actual) {
    if (dim->kind == RX_DIM_SYMBOL && m->unset[dim->value] && actual >= dim->range.low) {
        m->symbols[dim->value] = actual;
        m->unset[dim->value] = false;
    }
    return true;
}

static bool is_set(const rx_machine *m, const rx_dim *dim) {
    for (size_t i = 0; i < dim->count; i++)
        if (!is_set(m, dim->operands[i]))
            return false;
    return dim->kind != RX_DIM_SYMBOL || !m->unset[dim->value];
}

/* A symbol without a value belongs to a mismatch that is reported already. */
static bool agrees(const rx_machine *m, const rx_dim *dim, int64_t actual) {
    int64_t expected;
    if (!is_set(m, dim))
        return actual >= dim->range.low;
    return rx_dim_try_evaluate(dim, m->symbols, &expected) && expected == actual;
}

/* "; here n = 2, m = 3", or nothing. */
static const char *symbol_values(const rx_machine *m, const rx_dim_list *symbols) {
    rx_text text = {.arena = m->run->arena};
    for (size_t i = 0; i < symbols->count; i++)
        if (is_set(m, symbols->items[i]))
            rx_text_printf(&text, "%s%s = %" PRId64, text.length ? ", " : "; here ",
                           symbols->items[i]->name, m->symbols[symbols->items[i]->value]);
    return rx_text_string(&text);
}

/* A type is printed without them. */
static const char *stated_values(rx_arena *arena, const rx_type *type) {
    if (!type->values || type->kind == RX_TYPE_PRIM)
        return "";
    return rx_format(arena, " with the values %s",
                     rx_shape_string(arena, (int)rx_value_count(type), type->values));
}

static void report_mismatch(const rx_machine *m, const rx_node *node, const rx_value *value) {
    rx_arena *arena = m->run->arena;
    rx_dim_list symbols = {0};
    for (int axis = 0; axis < node->type->rank; axis++)
        rx_dim_collect_symbols(node->type->shape[axis], arena, &symbols);
    bool is_param = node->kind == RX_NODE_PARAM && node->name;
    bool is_input = is_param && m->depth == 0;
    const char *subject =
        is_param ? rx_format(arena, "%s `%s`", is_input ? "input" : "argument", node->name)
                 : "the value";
    rx_report(m->run->diagnostics, node->origin, NULL,
              is_input ? RX_CODE_INPUT_MISMATCH : RX_CODE_STRUCT_INFO_MISMATCH,
              "%s is %s, but must be %s%s%s", subject, rx_value_string(arena, value),
              rx_type_string(arena, node->type), stated_values(arena, node->type),
              has_form(value, node->type) ? symbol_values(m, &symbols) : "");
}

void rx_bind_values(rx_machine *m, rx_node *const *nodes, rx_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < nodes[i]->define_count; k++)
            m->unset[nodes[i]->defines[k]->value] = true;
        visit_dims(m, values[i], nodes[i]->type, assign);
    }
    bool all_fit = true;
    for (size_t i = 0; i < count; i++) {
        if (!visit_dims(m, values[i], nodes[i]->type, agrees)) {
            report_mismatch(m, nodes[i], values[i]);
            all_fit = false;
        }
    }
    if (!all_fit)
        rx_abandon();
}

void rx_check_shape_variable(const rx_machine *m, const rx_value *tensor, const rx_value *shape) {
    const rx_tensor *own = &tensor->tensor, *wanted = &shape->tensor;
    if (own->rank != wanted->rank ||
        memcmp(own->shape, wanted->shape, (size_t)own->rank * sizeof(int64_t)) != 0)
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "the tensor is %s, but must have the %s",
                 rx_value_string(m->run->arena, tensor), rx_value_string(m->run->arena, shape));
}

int64_t rx_scalar_of(const rx_machine *m, const rx_value *value, unsigned dtypes) {
    const rx_tensor *scalar = &value->tensor;
    if ((value->kind != RX_VALUE_TENSOR && value->kind != RX_VALUE_PRIM) || scalar->rank != 0 ||
        !rx_dtype_is(scalar->dtype, dtypes))
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "a scalar %s is needed, not %s",
                 dtypes == RX_BOOLS ? "bool" : "integer", rx_value_string(m->run->arena, value));
    return rx_load_int(scalar->dtype, scalar->data);
}

void rx_run_check(const rx_machine *m, const rx_node *check) {
    if (rx_dim_evaluate(check->check.condition, m->symbols))
        return;
    rx_dim_list symbols = {0};
    rx_dim_collect_symbols(check->check.condition, m->run->arena, &symbols);
    rx_report(m->run->diagnostics, check->origin, NULL, check->check.code, "%s%s",
              check->check.message, symbol_values(m, &symbols));
    rx_abandon();
}
