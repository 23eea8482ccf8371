/* The statements of a loop-level function. */
#include <string.h>

#include "passes/checking/loop_walk.h"

static void walk_block(rx_loop_walk *w, const rx_json *statements);

static const char *name_in(const rx_json *statement, const char *key) {
    const char *name = rx_json_string(rx_json_get(statement, key));
    if (!name)
        rx_throw(RX_CODE_INVALID_MODULE, "the function has errors");
    return name;
}

static void define(rx_loop_walk *w, rx_walked_name name) {
    name.hidden = rx_table_get(&w->names, name.name);
    const rx_walked_name *kept = RX_COPY_ARRAY(w->arena, rx_walked_name, &name, 1);
    rx_table_set(&w->names, w->arena, name.name, kept);
    RX_PUSH(w->arena, &w->defined, kept);
}

static void forget_names(rx_loop_walk *w, size_t kept) {
    while (w->defined.count > kept) {
        const rx_walked_name *name = w->defined.items[--w->defined.count];
        rx_table_set(&w->names, w->arena, name->name, name->hidden);
    }
}

static void walk_guarded(rx_loop_walk *w, const rx_cond *condition, const rx_json *statements) {
    const rx_cond *outer = w->at.guard;
    w->at.guard = rx_cond_and(outer, condition);
    walk_block(w, statements);
    w->at.guard = outer;
}

static void walk_for(rx_loop_walk *w, const rx_json *json) {
    const rx_json *start = rx_json_given(json, "from");
    const rx_dim *from = start ? rx_walk_integer(w, start) : rx_dim_int(w->dims, 0);
    const rx_dim *length = rx_dim_sub(rx_walk_integer(w, rx_json_get(json, "to")), from);
    int64_t step = 1;
    if (rx_json_given(json, "step") &&
        (!rx_json_to_int(rx_json_get(json, "step"), &step) || step < 1))
        rx_throw(RX_CODE_INVALID_MODULE, "the function has errors");
    rx_walked_loop loop = {rx_new_local(w, 0), rx_dim_ceil_div(length, rx_dim_int(w->dims, step)),
                           w->at.loop};
    size_t outer_names = w->defined.count;
    const rx_dim *counter = rx_dim_add(from, rx_dim_mul_int(loop.round, step));
    define(w, (rx_walked_name){name_in(json, "for"), {counter, RX_INT64}});
    w->at.loop = RX_COPY_ARRAY(w->arena, rx_walked_loop, &loop, 1);
    walk_block(w, rx_json_get(json, "body"));
    w->at.loop = loop.outer;
    forget_names(w, outer_names);
}

static void walk_let(rx_loop_walk *w, const rx_json *json) {
    rx_walked_name name = {name_in(json, "let"), rx_walk_expression(w, rx_json_get(json, "value"))};
    if (name.value.dtype == RX_DTYPE_UNKNOWN)
        name.value.dtype = RX_INT64;
    if (rx_table_get(&w->assigned, name.name))
        name.value.dim = NULL;
    define(w, name);
}

static void walk_alloc(rx_loop_walk *w, const rx_json *json) {
    const rx_json *extents = rx_json_get(json, "shape");
    if (!rx_json_is(extents, RX_JSON_ARRAY) || extents->count > RX_MAX_RANK)
        rx_throw(RX_CODE_INVALID_MODULE, "the function has errors");
    const rx_dim **shape = RX_NEW_ARRAY(w->arena, const rx_dim *, extents->count);
    const char *name = name_in(json, "alloc");
    RX_JSON_EACH (extent, extents) {
        shape[extent->index] = rx_walk_integer(w, extent);
        rx_add_loop_need(
            w,
            (rx_check){rx_cond_at_least(shape[extent->index], 0), RX_CODE_SHAPE_MISMATCH,
                       rx_format(w->arena, "an extent of `%.80s` may be negative", name)},
            NULL);
    }
    define(w, (rx_walked_name){name,
                               {NULL, rx_dtype_named(name_in(json, "dtype"))},
                               NULL,
                               (int)extents->count,
                               shape});
}

static void walk_statement(rx_loop_walk *w, const rx_json *json) {
    const rx_json *head;
    if ((head = rx_json_get(json, "set"))) {
        rx_walk_expression(w, head);
        rx_walk_expression(w, rx_json_get(json, "value"));
    } else if (rx_json_get(json, "let")) {
        walk_let(w, json);
    } else if (rx_json_get(json, "for")) {
        walk_for(w, json);
    } else if (rx_json_get(json, "alloc")) {
        walk_alloc(w, json);
    } else if ((head = rx_json_get(json, "if"))) {
        const rx_cond *condition = rx_walk_condition(w, head);
        walk_guarded(w, condition, rx_json_get(json, "then"));
        walk_guarded(w, rx_cond_not(condition), rx_json_get(json, "else"));
    } else if ((head = rx_json_get(json, "while"))) {
        walk_guarded(w, rx_walk_condition(w, head), rx_json_get(json, "body"));
    } else if ((head = rx_json_get(json, "assert"))) {
        rx_add_loop_need(w,
                         (rx_check){rx_walk_condition(w, head), RX_CODE_ASSERTION_FAILED,
                                    "an assertion may fail"},
                         NULL);
    }
}

static void walk_block(rx_loop_walk *w, const rx_json *statements) {
    size_t outer_names = w->defined.count;
    RX_JSON_EACH (statement, statements)
        walk_statement(w, statement);
    forget_names(w, outer_names);
}

/* What the walk must know before it meets it: the names that are set, and whether loops are left.
 */
static void survey(rx_loop_walk *w, const rx_json *statements) {
    RX_JSON_EACH (statement, statements) {
        const rx_json *target = rx_json_get(statement, "set");
        if (target)
            rx_table_set(&w->assigned, w->arena, rx_walked_target(w, target), target);
        w->has_jumps |= rx_json_get(statement, "break") || rx_json_get(statement, "continue");
        for (const char *const *key = RX_KEYS("body", "then", "else"); *key; key++)
            survey(w, rx_json_get(statement, *key));
    }
}

/* A parameter hides a symbol of its name. */
static void define_params(rx_loop_walk *w, const rx_node_list *params) {
    for (size_t i = 0; i < params->count; i++)
        for (size_t k = 0; k < params->items[i]->define_count; k++) {
            const rx_dim *symbol = params->items[i]->defines[k];
            define(w, (rx_walked_name){symbol->name, {symbol, RX_INT64}});
        }
    for (size_t i = 0; i < params->count; i++) {
        const rx_node *param = params->items[i];
        const rx_type *type = param->type;
        rx_walked_name name = {param->name, {NULL, type->dtype}};
        if (type->kind == RX_TYPE_TENSOR) {
            name.rank = type->rank;
            name.shape = type->shape;
            name.param = rx_table_get(&w->assigned, param->name) ? NULL : param;
        } else if (type->values && rx_dtype_is(type->dtype, RX_INTEGERS)) {
            name.value.dim = type->values[0];
        }
        define(w, name);
    }
}

typedef struct walk_job {
    rx_loop_walk *walk;
    const rx_function *function;
} walk_job;

static void walk_function(void *argument) {
    const walk_job *job = argument;
    survey(job->walk, job->function->loops);
    define_params(job->walk, &job->function->body.params);
    walk_block(job->walk, job->function->loops);
}

rx_loop_needs rx_needs_of_loops(rx_dims *dims, const rx_function *function, rx_budget *budget) {
    const rx_cond *always = rx_dim_int(dims, 1);
    rx_loop_walk *w = RX_NEW(dims->arena, rx_loop_walk);
    *w = (rx_loop_walk){dims->arena, dims, budget, .at.guard = always};
    if (!rx_try(walk_function, &(walk_job){w, function})) {
        rx_check gap = {rx_dim_int(dims, 0), RX_CODE_UNCHECKED,
                        "the indices of this loop-level function are too involved to follow"};
        RX_PUSH(w->arena, &w->sufficient, (rx_loop_need){gap, always});
    }
    for (size_t i = 0; i < w->sufficient.count; i++)
        RX_PUSH(w->arena, &w->exact, w->sufficient.items[i]);
    return w->exact;
}
