/* Saving a plan and its signature. Whatever plan.h gains must be saved here. */
#include "export/image.h"

static rx_place known_place(const rx_image *image, const void *thing) {
    const rx_place *place = rx_table_get_address(&image->places, thing);
    return place ? *place : 0;
}

static rx_place new_place(rx_image *image, const void *thing, size_t size) {
    rx_place *place = RX_NEW(image->e->arena, rx_place);
    *place = rx_image_reserve(image, 1, size);
    rx_table_set_address(&image->places, image->e->arena, thing, place);
    return *place;
}

static rx_place save_dims(rx_image *image, const rx_dim *const *dims, size_t count);

static rx_place save_dim(rx_image *image, const rx_dim *dim) {
    if (!dim || known_place(image, dim))
        return dim ? known_place(image, dim) : 0;
    rx_place at = new_place(image, dim, sizeof *dim);
    RX_SAVE(image, at, dim, kind);
    RX_SAVE(image, at, dim, value);
    RX_SAVE(image, at, dim, count);
    RX_SAVE(image, at, dim, range);
    RX_POINT(image, at, dim, name, rx_image_string(image, dim->name));
    RX_POINT(image, at, dim, operands, save_dims(image, dim->operands, dim->count));
    RX_POINT(image, at, dim, coefficients,
             rx_image_copy(image, dim->coefficients, dim->count, sizeof(int64_t)));
    return at;
}

static rx_place save_dims(rx_image *image, const rx_dim *const *dims, size_t count) {
    rx_place at = rx_image_reserve(image, dims ? count : 0, sizeof(void *));
    for (size_t i = 0; dims && i < count; i++)
        rx_image_point(image, at + i * sizeof(void *), save_dim(image, dims[i]));
    return at;
}

static rx_place save_type(rx_image *image, const rx_value_type *type) {
    if (!type)
        return 0;
    rx_place at = rx_image_reserve(image, 1, sizeof *type);
    rx_place fields = rx_image_reserve(image, type->field_count, sizeof(void *));
    for (size_t i = 0; i < type->field_count; i++)
        rx_image_point(image, fields + i * sizeof(void *), save_type(image, type->fields[i]));
    RX_SAVE(image, at, type, is_any);
    RX_SAVE(image, at, type, kind);
    RX_SAVE(image, at, type, dtype);
    RX_SAVE(image, at, type, rank);
    RX_SAVE(image, at, type, value_count);
    RX_SAVE(image, at, type, field_count);
    RX_POINT(image, at, type, shape,
             save_dims(image, type->shape, type->rank > 0 ? (size_t)type->rank : 0));
    RX_POINT(image, at, type, values, save_dims(image, type->values, type->value_count));
    RX_POINT(image, at, type, fields, fields);
    return at;
}

static void save_target(rx_image *image, rx_place at, const rx_target *target) {
    RX_SAVE(image, at, target, slot);
    RX_SAVE(image, at, target, site);
    RX_SAVE(image, at, target, define_count);
    RX_POINT(image, at, target, type, save_type(image, target->type));
    RX_POINT(image, at, target, defines, save_dims(image, target->defines, target->define_count));
}

static void save_slots(rx_image *image, rx_place at, const rx_slots *slots) {
    RX_SAVE(image, at, slots, count);
    RX_POINT(image, at, slots, items,
             rx_image_copy(image, slots->items, slots->count, sizeof(size_t)));
}

static void save_call(rx_image *image, rx_place at, const rx_kernel_call *call) {
    size_t index = 0;
    while (image->e->primitives.items[index] != call->primitive)
        index++;
    rx_image_link(image, RX_AT(at, call, primitive), RX_LINK_PRIMITIVE, index);
    RX_POINT(image, at, call, params, rx_save_params(image, call));
    RX_SAVE(image, at, call, overwrites);
}

static void save_segment(rx_image *image, rx_place at, const rx_segment *segment);

static void save_step(rx_image *image, rx_place at, const rx_step *step) {
    RX_SAVE(image, at, step, kind);
    RX_SAVE(image, at, step, is_claim);
    save_target(image, RX_AT(at, step, result), &step->result);
    save_slots(image, RX_AT(at, step, args), &step->args);
    save_slots(image, RX_AT(at, step, dying), &step->dying);
    if (step->kind == RX_STEP_PRIMITIVE)
        save_call(image, RX_AT(at, step, call), &step->call);
    if (step->kind == RX_STEP_FIELD)
        RX_SAVE(image, at, step, field);
    if (step->kind == RX_STEP_CHECK) {
        RX_SAVE(image, at, step, check.code);
        RX_POINT(image, at, step, check.condition, save_dim(image, step->check.condition));
        RX_POINT(image, at, step, check.message, rx_image_string(image, step->check.message));
    }
    for (size_t k = 0; k < rx_segment_count(step); k++) {
        rx_place inner = rx_image_reserve(image, 1, sizeof(rx_segment));
        save_segment(image, inner, step->segments[k]);
        RX_POINT(image, at, step, segments[k], inner);
    }
}

static void save_segment(rx_image *image, rx_place at, const rx_segment *segment) {
    rx_place params = rx_image_reserve(image, segment->param_count, sizeof(rx_parameter));
    for (size_t i = 0; i < segment->param_count; i++) {
        const rx_parameter *param = &segment->params[i];
        rx_place own = params + i * sizeof *param;
        save_target(image, RX_AT(own, param, target), &param->target);
        RX_POINT(image, own, param, name, rx_image_string(image, param->name));
        if (param->shape_giver)
            RX_POINT(image, own, param, shape_giver,
                     params + (size_t)(param->shape_giver - segment->params) * sizeof *param);
    }
    rx_place steps = rx_image_reserve(image, segment->step_count, sizeof(rx_step));
    for (size_t i = 0; i < segment->step_count; i++)
        save_step(image, steps + i * sizeof(rx_step), &segment->steps[i]);
    RX_POINT(image, at, segment, params, params);
    RX_POINT(image, at, segment, steps, steps);
    RX_SAVE(image, at, segment, param_count);
    RX_SAVE(image, at, segment, step_count);
    RX_SAVE(image, at, segment, result_slot);
    save_slots(image, RX_AT(at, segment, dying), &segment->dying);
}

static rx_place save_value(rx_image *image, const rx_value *value) {
    const rx_tensor *tensor = &value->tensor;
    size_t axes = (size_t)tensor->rank * sizeof(int64_t);
    rx_place at = rx_image_reserve(image, 1, sizeof *value), data = RX_AT(at, value, tensor.data);
    RX_SAVE(image, at, value, kind);
    RX_SAVE(image, at, value, tensor.dtype);
    RX_SAVE(image, at, value, tensor.rank);
    rx_image_put(image, RX_AT(at, value, tensor.shape), tensor->shape, axes);
    rx_image_put(image, RX_AT(at, value, tensor.strides), tensor->strides, axes);
    RX_POINT(image, at, value, string, rx_image_string(image, value->string));
    if (value->function)
        RX_POINT(image, at, value, function, known_place(image, value->function));
    if (value->kind == RX_VALUE_PRIM)
        rx_image_point(image, data,
                       rx_image_copy(image, tensor->data, 1, rx_dtype_size(tensor->dtype)));
    if (value->kind == RX_VALUE_TENSOR)
        rx_image_weights(image, data, tensor);
    return at;
}

static void save_function(rx_image *image, const rx_function_plan *function) {
    rx_place at = known_place(image, function);
    rx_place constants = rx_image_reserve(image, function->constants.count, sizeof(rx_constant));
    for (size_t i = 0; i < function->constants.count; i++) {
        const rx_constant *constant = &function->constants.items[i];
        rx_place own = constants + i * sizeof *constant;
        RX_SAVE(image, own, constant, slot);
        RX_POINT(image, own, constant, value, save_value(image, constant->value));
    }
    RX_POINT(image, at, function, name, rx_image_string(image, function->name));
    RX_SAVE(image, at, function, site);
    RX_SAVE(image, at, function, slot_count);
    RX_SAVE(image, at, function, most_args);
    RX_SAVE(image, at, function, constants.count);
    RX_SAVE(image, at, function, symbols.count);
    RX_POINT(image, at, function, constants.items, constants);
    RX_POINT(image, at, function, symbols.items,
             save_dims(image, function->symbols.items, function->symbols.count));
    save_segment(image, RX_AT(at, function, body), &function->body);
}

/* Functions may call each other, so all get their places first. */
static rx_place save_functions(rx_image *image) {
    const rx_export *e = image->e;
    rx_place at = rx_image_reserve(image, e->functions.count, sizeof(void *));
    for (size_t i = 0; i < e->functions.count; i++)
        rx_image_point(image, at + i * sizeof(void *),
                       new_place(image, e->functions.items[i], sizeof(rx_function_plan)));
    for (size_t i = 0; i < e->functions.count; i++)
        save_function(image, e->functions.items[i]);
    return at;
}

static rx_place save_ports(rx_image *image, const rx_members *members) {
    rx_place all = rx_image_reserve(image, members->count, sizeof(rx_port));
    for (size_t i = 0; i < members->count; i++) {
        rx_port port = rx_port_of(image->e, &members->items[i]);
        rx_place at = all + i * sizeof port;
        RX_SAVE(image, at, &port, dtype);
        RX_SAVE(image, at, &port, rank);
        RX_POINT(image, at, &port, name, rx_image_string(image, port.name));
        RX_POINT(image, at, &port, type, save_type(image, port.type));
        RX_POINT(image, at, &port, extents, save_dims(image, port.extents, (size_t)port.rank));
    }
    return all;
}

static rx_place save_symbols(rx_image *image, const rx_members *symbols) {
    rx_place at = rx_image_reserve(image, symbols->count, sizeof(void *));
    for (size_t i = 0; i < symbols->count; i++)
        rx_image_point(image, at + i * sizeof(void *), save_dim(image, symbols->items[i].symbol));
    return at;
}

static rx_place save_sites(rx_image *image) {
    size_t count = image->e->program->sites.count;
    rx_place all = rx_image_reserve(image, count, sizeof(rx_saved_site));
    for (size_t i = 0; i < count; i++) {
        const rx_saved_site *site = &image->e->sites[i];
        rx_place at = all + i * sizeof *site;
        RX_POINT(image, at, site, name, rx_image_string(image, site->name));
        RX_POINT(image, at, site, type, rx_image_string(image, site->type));
        RX_SAVE(image, at, site, room);
        RX_SAVE(image, at, site, room_per_thread);
    }
    return all;
}

void rx_save_model(rx_export *e) {
    rx_image image = {
        e, {.arena = e->arena, .limit = UINT32_MAX, .limit_name = "the size of a saved plan"}};
    rx_saved_model model = {.plan.symbol_count = e->program->plan.symbol_count,
                            .function_count = e->functions.count,
                            .input_count = e->inputs.count,
                            .output_count = e->outputs.count,
                            .symbol_count = e->symbols.count,
                            .state_count = e->states.count};
    rx_place at = rx_image_copy(&image, &model, 1, sizeof model);
    RX_POINT(&image, at, &model, functions, save_functions(&image));
    RX_POINT(&image, at, &model, plan.entry, known_place(&image, e->program->plan.entry));
    RX_POINT(&image, at, &model, inputs, save_ports(&image, &e->inputs));
    RX_POINT(&image, at, &model, outputs, save_ports(&image, &e->outputs));
    RX_POINT(&image, at, &model, symbols, save_symbols(&image, &e->symbols));
    RX_POINT(&image, at, &model, sites, save_sites(&image));
    RX_POINT(&image, at, &model, states,
             rx_image_copy(&image, e->states.items, e->states.count, sizeof(rx_saved_state)));
    rx_finish_image(&image);
}
