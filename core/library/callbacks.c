/* What the executor asks of an instance: words for messages, room, and external functions. */
#include <inttypes.h>
#include <string.h>

#include "kernels/kernels.h"
#include "library/instance.h"

#define SHOWN_ELEMENTS 64

static const rx_instance *instance_of(const rx_machine *m) {
    return (const rx_instance *)m->host;
}

static const char *describe_type(const rx_machine *m, size_t site) {
    const char *type = instance_of(m)->model->sites[site].type;
    return type ? type : "of the type that was inferred";
}

static void show(rx_text *out, const rx_value *value) {
    const rx_tensor *tensor = &value->tensor;
    if (value->kind != RX_VALUE_TENSOR && value->kind != RX_VALUE_PRIM) {
        rx_text_add(out, value->kind == RX_VALUE_STRING ? value->string
                                                        : rx_value_string(out->arena, value));
        return;
    }
    int64_t count = rx_tensor_count(tensor);
    rx_text_add(out, tensor->rank ? "[" : "");
    for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        const void *element = rx_tensor_element(tensor, i);
        rx_text_add(out, i ? ", " : "");
        if (rx_dtype_is(tensor->dtype, RX_FLOATS))
            rx_text_printf(out, "%g", rx_load_double(tensor->dtype, element));
        else if (tensor->dtype == RX_UINT64)
            rx_text_printf(out, "%" PRIu64, (uint64_t)rx_load_int(tensor->dtype, element));
        else
            rx_text_printf(out, "%" PRId64, rx_load_int(tensor->dtype, element));
    }
    rx_text_printf(out, "%s%s", count > SHOWN_ELEMENTS ? ", ..." : "", tensor->rank ? "]" : "");
}

static bool make_room(rx_machine *m, const struct rx_frame *frame, const rx_step *step,
                      rx_value **out_result) {
    (void)frame, (void)out_result;
    const rx_saved_site *site = &instance_of(m)->model->sites[step->result.site];
    int64_t room = site->room + (m->host->cpu->thread_count - 1) * site->room_per_thread;
    if (site->room > 0)
        rx_pool_make_room(m->pool, (size_t)room);
    return false;
}

/* ---- External functions ---- */

static relax_value lend(rx_cpu *cpu, const rx_value *value) {
    static const relax_kind kinds[] = {
        [RX_VALUE_NULL] = RELAX_NULL,   [RX_VALUE_TENSOR] = RELAX_TENSOR,
        [RX_VALUE_SHAPE] = RELAX_SHAPE, [RX_VALUE_PRIM] = RELAX_SCALAR,
        [RX_VALUE_TUPLE] = RELAX_TUPLE, [RX_VALUE_STRING] = RELAX_STRING,
        [RX_VALUE_DTYPE] = RELAX_DTYPE, [RX_VALUE_STORAGE] = RELAX_TENSOR};
    if (value->kind == RX_VALUE_FUNCTION)
        rx_throw(RX_CODE_ARGUMENT_KIND, "a function cannot be passed to an external function");
    const rx_tensor *tensor = &value->tensor;
    relax_value *fields = rx_scratch(cpu, (int64_t)value->field_count, sizeof *fields);
    for (size_t i = 0; i < value->field_count; i++)
        fields[i] = lend(cpu, value->fields[i]);
    return (relax_value){.kind = kinds[value->kind],
                         .dtype = tensor->dtype ? rx_dtype_name(tensor->dtype) : NULL,
                         .rank = tensor->rank,
                         .shape = tensor->shape,
                         .data =
                             tensor->data ? rx_row_major(cpu, tensor, tensor->dtype).data : NULL,
                         .string = value->string,
                         .fields = fields,
                         .field_count = value->field_count};
}

/* Outside code may write any byte for true. */
static void normalize_bools(const rx_tensor *dense) {
    uint8_t *elements = dense->data;
    for (int64_t i = 0, count = dense->dtype == RX_BOOL ? rx_tensor_count(dense) : 0; i < count;
         i++)
        elements[i] = elements[i] != 0;
}

static rx_dtype dtype_of(const relax_value *given) {
    rx_dtype dtype = given->dtype ? rx_dtype_named(given->dtype) : RX_DTYPE_UNKNOWN;
    if (!dtype)
        rx_throw(RX_CODE_EXTERNAL_FAILURE, "an external function returned the unknown dtype `%s`",
                 given->dtype ? given->dtype : "");
    return dtype;
}

static rx_value *take_elements(rx_pool *pool, const relax_value *given) {
    bool is_scalar = given->kind == RELAX_SCALAR;
    rx_tensor form = rx_tensor_of(dtype_of(given), is_scalar ? 0 : given->rank, given->shape);
    rx_value *value =
        is_scalar ? rx_value_new_prim(pool, form.dtype) : rx_value_new_tensor(pool, &form);
    if (rx_tensor_count(&form) == 0)
        return value;
    if (!given->data)
        rx_throw(RX_CODE_EXTERNAL_FAILURE, "an external function returned a value without `data`");
    memcpy(value->tensor.data, given->data, rx_tensor_bytes(&form));
    normalize_bools(&value->tensor);
    return value;
}

static rx_value *take(const rx_machine *m, const relax_value *given, int depth) {
    if (depth > RX_MAX_NESTING || given->rank < 0 || given->rank > RX_MAX_RANK ||
        (given->rank > 0 && !given->shape))
        rx_throw(RX_CODE_EXTERNAL_FAILURE, "an external function returned a value with a wrong "
                                           "`rank` or `shape`, or nested too deeply");
    if (given->kind == RELAX_TENSOR || given->kind == RELAX_SCALAR)
        return take_elements(m->pool, given);
    if (given->kind == RELAX_SHAPE)
        return rx_value_new_shape(m->pool, given->rank, given->shape);
    bool is_tuple = given->kind == RELAX_TUPLE;
    rx_value *value = rx_value_new(m->pool, is_tuple ? RX_VALUE_TUPLE : RX_VALUE_NULL,
                                   is_tuple ? given->field_count : 0);
    for (size_t i = 0; i < value->field_count; i++)
        value->fields[i] = take(m, &given->fields[i], depth + 1);
    if (given->kind == RELAX_STRING) {
        value->kind = RX_VALUE_STRING;
        value->string = rx_format(m->host->arena, "%s", given->string ? given->string : "");
    } else if (given->kind == RELAX_DTYPE) {
        value->kind = RX_VALUE_DTYPE;
        value->tensor.dtype = dtype_of(given);
    }
    return value;
}

static relax_external *find_external(const rx_machine *m, const char *name) {
    for (const rx_named_external *external = instance_of(m)->exported->externals; external->name;
         external++)
        if (strcmp(external->name, name) == 0)
            return external->function;
    rx_throw(RX_CODE_UNKNOWN_FUNCTION, "the model was exported without an external function `%s`",
             name);
}

static rx_value *call_external(const rx_machine *m, const rx_external_call *call) {
    const rx_value *callee = call->callee;
    size_t count = call->count + callee->field_count;
    relax_value *args = rx_scratch(m->host->cpu, (int64_t)count, sizeof *args),
                result = {RELAX_NULL};
    for (size_t i = 0; i < count; i++) {
        const rx_value *arg = i < call->count ? call->args[i] : callee->fields[i - call->count];
        rx_check_value_size(arg);
        args[i] = lend(m->host->cpu, arg);
        args[i].is_writable = i < call->count && call->writable && call->writable[i];
    }
    const char *fault =
        find_external(m, callee->string)(args, count, &result, instance_of(m)->options.user);
    if (fault)
        rx_throw(RX_CODE_EXTERNAL_FAILURE, "the external function `%s` failed: %s", callee->string,
                 fault);
    for (size_t i = 0; call->writable && i < call->count; i++)
        if (call->writable[i])
            normalize_bools(&call->args[i]->tensor);
    return take(m, &result, 0);
}

rx_host rx_host_of_instance(rx_instance *self) {
    return (rx_host){.cpu = &self->cpu,
                     .arena = &self->passing,
                     .show = show,
                     .describe_type = describe_type,
                     .call_external = call_external,
                     .intercept = self->options.workspace ? make_room : NULL};
}
