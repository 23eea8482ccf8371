/* The inputs, outputs, symbols and conditions that the header shows. */
#include "export/export.h"
#include "ir/lowering.h"

typedef struct lister {
    rx_export *e;
    rx_members *members;
    rx_table identifiers;
    const rx_origin *origin;
} lister;

static bool is_port(const rx_type *type) {
    return type->kind != RX_TYPE_OBJECT && type->kind != RX_TYPE_FUNC && rx_type_is_closed(type);
}

static void refuse_port(const lister *l, const char *name, const rx_type *type) {
    bool is_input = l->members == &l->e->inputs;
    rx_report(l->e->diagnostics, l->origin, NULL, RX_CODE_UNSUPPORTED,
              "the %s `%s` is %s, but a library's must be a tensor, scalar or shape of a known "
              "dtype and rank",
              is_input ? "input" : "output", name, rx_type_string(l->e->arena, type))
        ->hint = is_input ? "state its type in `shapes`, such as \"float32[n, m]\""
                          : "state its type with a match_cast, or leave it out with `outputs`";
}

static void add_ports(lister *l, const char *name, const rx_type *type,
                      const char *const *field_names) {
    rx_arena *arena = l->e->arena;
    if (type->kind == RX_TYPE_TUPLE) {
        for (size_t i = 0; i < type->field_count; i++)
            add_ports(l, field_names ? field_names[i] : rx_format(arena, "%s.%zu", name, i),
                      type->fields[i], NULL);
    } else if (is_port(type)) {
        RX_PUSH(arena, l->members, (rx_member){name, NULL, type});
    } else {
        refuse_port(l, name, type);
    }
}

static void name_members(lister *l, rx_members *members) {
    for (size_t i = 0; i < members->count; i++) {
        rx_member *member = &members->items[i];
        if (!member->type || !rx_is_implied(member->type))
            member->identifier = rx_identifier_for(l->e->arena, &l->identifiers, member->name);
    }
}

static void find_symbols(rx_export *e) {
    rx_dim_list symbols = {0};
    for (size_t i = 0; i < e->inputs.count; i++) {
        const rx_type *type = e->inputs.items[i].type;
        for (int axis = 0; axis < type->rank; axis++)
            rx_dim_collect_symbols(type->shape[axis], e->arena, &symbols);
        if (type->kind == RX_TYPE_PRIM && type->values)
            rx_dim_collect_symbols(type->values[0], e->arena, &symbols);
    }
    for (size_t i = 0; i < symbols.count; i++) {
        RX_PUSH(e->arena, &e->symbols,
                (rx_member){symbols.items[i]->name, .symbol = symbols.items[i]});
        rx_table_set_address(&e->given, e->arena, symbols.items[i], e);
    }
}

static void find_inputs(rx_export *e) {
    const rx_node_list *params = &e->entry->body.params;
    lister l = {e, &e->inputs};
    size_t *first_ports = RX_NEW_ARRAY(e->arena, size_t, params->count);
    for (size_t i = 0; i < params->count; i++) {
        first_ports[i] = e->inputs.count;
        l.origin = params->items[i]->origin;
        add_ports(&l, params->items[i]->name, params->items[i]->type, NULL);
    }
    if (rx_diagnostics_status(e->diagnostics) != RX_OK)
        rx_abandon();
    for (size_t i = 0; i < e->states.count; i++) {
        e->states.items[i].input = first_ports[e->states.items[i].input];
        e->inputs.items[e->states.items[i].input].is_carried = true;
    }
    find_symbols(e);
    if (e->is_random)
        rx_identifier_for(e->arena, &l.identifiers, "seed");
    name_members(&l, &e->inputs);
    name_members(&l, &e->symbols);
}

static void find_outputs(rx_export *e) {
    const rx_function *entry = e->entry;
    const rx_type *type = entry->body.result->type;
    type = e->states.count ? type->fields[0] : type;
    lister l = {e, &e->outputs, .origin = entry->body.result->origin};
    bool has_names = entry->output_count > 1 && entry->output_count == type->field_count;
    add_ports(&l, entry->output_count == 1 ? entry->output_names[0] : "result", type,
              has_names ? entry->output_names : NULL);
    for (size_t i = 0; i < e->outputs.count; i++)
        e->outputs.items[i].identifier =
            rx_identifier_for(e->arena, &l.identifiers, e->outputs.items[i].name);
}

bool rx_is_given(const rx_export *e, const rx_dim *dim) {
    for (size_t i = 0; i < dim->count; i++)
        if (!rx_is_given(e, dim->operands[i]))
            return false;
    return dim->kind != RX_DIM_SYMBOL || rx_table_get_address(&e->given, dim);
}

static void find_conditions(rx_export *e) {
    const rx_segment *body = &e->program->plan.entry->body;
    rx_table seen = {0};
    for (size_t i = 0; i < body->step_count; i++) {
        const rx_check *check = &body->steps[i].check;
        if (body->steps[i].kind != RX_STEP_CHECK || rx_cond_is_true(check->condition) ||
            !rx_is_given(e, check->condition) || rx_table_get_address(&seen, check->condition))
            continue;
        rx_table_set_address(&seen, e->arena, check->condition, check);
        RX_PUSH(e->arena, &e->conditions, *check);
    }
}

void rx_find_signature(rx_export *e) {
    find_inputs(e);
    find_outputs(e);
    find_conditions(e);
}

rx_port rx_port_of(const rx_export *e, const rx_member *member) {
    const rx_type *type = member->type;
    bool is_shape = type->kind == RX_TYPE_SHAPE;
    rx_port port = {member->name, rx_lower_type(e->arena, type), is_shape ? RX_INT64 : type->dtype,
                    is_shape ? 1 : type->rank};
    const rx_dim **extents = RX_NEW_ARRAY(e->arena, const rx_dim *, (size_t)port.rank);
    for (int axis = 0; axis < port.rank; axis++) {
        if (is_shape)
            extents[axis] =
                RX_COPY_ARRAY(e->arena, rx_dim, (&(rx_dim){RX_DIM_INT, .value = type->rank}), 1);
        else if (rx_is_given(e, type->shape[axis]))
            extents[axis] = type->shape[axis];
    }
    port.extents = extents;
    return port;
}
