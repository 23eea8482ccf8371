/* Inside the walk over a loop-level function, which follows its integers as dimensions. Each round
 * of a loop is a fresh symbol, and so is each value that is not followed. */
#ifndef RX_PASSES_CHECKING_LOOP_WALK_H
#define RX_PASSES_CHECKING_LOOP_WALK_H

#include "formats/json/json.h"
#include "passes/checking/loop_needs.h"

typedef struct rx_loop_value {
    const rx_dim *dim; /* a condition for a bool; NULL for a float */
    rx_dtype dtype;    /* unknown for an integer literal */
} rx_loop_value;

typedef struct rx_walked_name {
    const char *name;
    rx_loop_value value;  /* whose `dim` is NULL for a buffer, and for a scalar that is set */
    const rx_node *param; /* of a buffer that is never written */
    int rank;
    const rx_dim *const *shape;
    const struct rx_walked_name *hidden;
} rx_walked_name;

/* A loop around the place that the walk is at. */
typedef struct rx_walked_loop {
    const rx_dim *round; /* counts from 0 */
    const rx_dim *count;
    const struct rx_walked_loop *outer;
} rx_walked_loop;

typedef struct rx_loop_place {
    const rx_walked_loop *loop;
    const rx_cond *guard; /* the conditions of the branches around it */
} rx_loop_place;

typedef struct rx_loop_walk {
    rx_arena *arena;
    rx_dims *dims;
    rx_budget *budget;
    rx_table names, assigned;
    RX_VECTOR(const rx_walked_name *) defined;
    rx_table locals;   /* the symbols that the walk made, by address */
    rx_table elements; /* the parameter that such a symbol is an element of */
    bool has_jumps;    /* so a loop may not reach its end */
    rx_loop_place at;
    rx_table listed;
    rx_loop_needs exact, sufficient;
} rx_loop_walk;

/* Each throws at what a sound function does not have. */
rx_loop_value rx_walk_expression(rx_loop_walk *w, const rx_json *json);
const rx_dim *rx_walk_integer(rx_loop_walk *w, const rx_json *json);
const rx_cond *rx_walk_condition(rx_loop_walk *w, const rx_json *json);
/* The name that a `set` writes to. */
const char *rx_walked_target(rx_loop_walk *w, const rx_json *json);

const rx_dim *rx_new_local(rx_loop_walk *w, unsigned flags);
/* Records what the place that the walk is at needs in each round. `subject` is the value that the
 * condition is about, or NULL. */
void rx_add_loop_need(rx_loop_walk *w, rx_check check, const rx_dim *subject);

#endif
