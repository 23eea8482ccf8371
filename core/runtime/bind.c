/* Holding the values of a run against their types, which also gives the symbols their values. */
#include <inttypes.h>
#include <string.h>

#include "runtime/machine.h"

/* Everything but the dimensions, of this value alone and not of its fields. */
static bool has_form(const rx_value *value, const rx_value_type *type) {
    return (type->is_any || value->kind == type->kind) &&
           (!type->dtype || type->dtype == value->tensor.dtype) &&
           (type->rank < 0 || type->rank == value->tensor.rank) &&
           (type->kind != RX_VALUE_TUPLE || type->field_count == value->field_count);
}

typedef bool dim_visitor(const rx_machine *m, const rx_dim *dim, int64_t actual);

/* False where a form differs or `visit` says so; it goes on through the other fields even then. */
static bool visit_dims(const rx_machine *m, const rx_value *value, const rx_value_type *type,
                       dim_visitor *visit) {
    if (!has_form(value, type))
        return false;
    bool fits = true;
    for (size_t i = 0; i < type->field_count; i++)
        fits &= visit_dims(m, value->fields[i], type->fields[i], visit);
    for (int axis = 0; axis < type->rank; axis++)
        fits &= visit(m, type->shape[axis], value->tensor.shape[axis]);
    int64_t count = (int64_t)type->value_count;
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

typedef RX_VECTOR(const rx_dim *) symbol_list;

static void collect_symbols(const rx_machine *m, const rx_dim *dim, symbol_list *symbols) {
    for (size_t i = 0; i < dim->count; i++)
        collect_symbols(m, dim->operands[i], symbols);
    bool is_new = dim->kind == RX_DIM_SYMBOL && is_set(m, dim);
    for (size_t i = 0; is_new && i < symbols->count; i++)
        is_new = symbols->items[i] != dim;
    if (is_new)
        RX_PUSH(m->host->arena, symbols, dim);
}

/* "; here n = 2, m = 3", or nothing. */
static const char *symbol_values(const rx_machine *m, const rx_dim *const *dims, int count) {
    symbol_list symbols = {0};
    for (int i = 0; i < count; i++)
        collect_symbols(m, dims[i], &symbols);
    rx_text text = {.arena = m->host->arena};
    for (size_t i = 0; i < symbols.count; i++)
        rx_text_printf(&text, "%s%s = %" PRId64, i ? ", " : "; here ", symbols.items[i]->name,
                       m->symbols[symbols.items[i]->value]);
    return rx_text_string(&text);
}

static void report(rx_machine *m, size_t site, rx_code code, const char *message) {
    m->site = site;
    if (!m->host->report)
        rx_throw(code, "%s", message);
    m->host->report(m, site, code, message);
}

/* `name` is that of a parameter, or NULL. */
static void report_mismatch(rx_machine *m, const rx_target *target, const char *name,
                            const rx_value *value) {
    const rx_host *host = m->host;
    const rx_value_type *type = target->type;
    bool is_input = name && m->depth == 0;
    const char *subject =
        name ? rx_format(host->arena, "%s `%s`", is_input ? "input" : "argument", name)
             : "the value";
    const char *wanted =
        host->describe_type ? host->describe_type(m, target->site) : "of the type in the plan";
    report(m, target->site, is_input ? RX_CODE_INPUT_MISMATCH : RX_CODE_STRUCT_INFO_MISMATCH,
           rx_format(host->arena, "%s is %s, but must be %s%s", subject,
                     rx_value_string(host->arena, value), wanted,
                     has_form(value, type) ? symbol_values(m, type->shape, type->rank) : ""));
}

static void define_symbols(const rx_machine *m, const rx_target *target, const rx_value *value) {
    if (target->define_count == 0)
        return;
    for (size_t i = 0; i < target->define_count; i++)
        m->unset[target->defines[i]->value] = true;
    visit_dims(m, value, target->type, assign);
}

void rx_bind_result(rx_machine *m, const rx_target *target, const rx_value *value) {
    define_symbols(m, target, value);
    if (visit_dims(m, value, target->type, agrees))
        return;
    report_mismatch(m, target, NULL, value);
    rx_abandon();
}

void rx_bind_arguments(rx_machine *m, const rx_segment *segment, rx_value *const *values) {
    const rx_parameter *params = segment->params;
    for (size_t i = 0; i < segment->param_count; i++)
        define_symbols(m, &params[i].target, values[i]);
    bool all_fit = true;
    for (size_t i = 0; i < segment->param_count; i++) {
        if (!visit_dims(m, values[i], params[i].target.type, agrees)) {
            report_mismatch(m, &params[i].target, params[i].name, values[i]);
            all_fit = false;
        }
    }
    if (!all_fit)
        rx_abandon();
    for (size_t i = 0; i < segment->param_count; i++) {
        if (!params[i].shape_giver)
            continue;
        m->site = params[i].target.site;
        rx_check_shape_variable(m, values[i], values[params[i].shape_giver - params]);
    }
}

void rx_check_shape_variable(const rx_machine *m, const rx_value *tensor, const rx_value *shape) {
    const rx_tensor *own = &tensor->tensor, *wanted = &shape->tensor;
    if (own->rank != wanted->rank ||
        memcmp(own->shape, wanted->shape, (size_t)own->rank * sizeof(int64_t)) != 0)
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "the tensor is %s, but must have the %s",
                 rx_value_string(m->host->arena, tensor), rx_value_string(m->host->arena, shape));
}

int64_t rx_scalar_of(const rx_machine *m, const rx_value *value, unsigned dtypes) {
    const rx_tensor *scalar = &value->tensor;
    if ((value->kind != RX_VALUE_TENSOR && value->kind != RX_VALUE_PRIM) || scalar->rank != 0 ||
        !rx_dtype_is(scalar->dtype, dtypes))
        rx_throw(RX_CODE_STRUCT_INFO_MISMATCH, "a scalar %s is needed, not %s",
                 dtypes == RX_BOOLS ? "bool" : "integer", rx_value_string(m->host->arena, value));
    return rx_load_int(scalar->dtype, scalar->data);
}

void rx_run_check(rx_machine *m, const rx_step *step) {
    if (rx_dim_evaluate(step->check.condition, m->symbols))
        return;
    report(m, step->result.site, step->check.code,
           rx_format(m->host->arena, "%s%s", step->check.message,
                     symbol_values(m, &step->check.condition, 1)));
    rx_abandon();
}
