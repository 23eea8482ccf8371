/* A plan is what the executor follows. It is plain data, which points at nothing of the compiler's.
 *
 * Every value has a numbered slot, and each step says which slots it reads and which die with it. A
 * dying value goes back to the pool at once, where the next tensor of its size finds it; so memory
 * is reused the same way for any shapes, even those that depend on data. Shapes are expressions in
 * the symbols, so one plan serves them all. A branch or a loop is a step with segments of its own.
 *
 * A site is a number by which the plan's maker knows where a step came from. The executor only
 * hands it back. */
#ifndef RX_RUNTIME_PLAN_H
#define RX_RUNTIME_PLAN_H

#include "runtime/check.h"
#include "runtime/value.h"

/* What a value is known, or required, to be. */
typedef struct rx_value_type {
    bool is_any;
    rx_value_kind kind;
    rx_dtype dtype; /* RX_DTYPE_UNKNOWN for any */
    int rank;       /* negative for any */
    const rx_dim *const *shape;
    const rx_dim *const *values; /* the elements, where they are known */
    size_t value_count;
    const struct rx_value_type *const *fields;
    size_t field_count;
} rx_value_type;

/* A parameter, or the result of a step. */
typedef struct rx_target {
    size_t slot, site;
    const rx_value_type *type;
    /* The symbols that get their values from it. Each stands alone in its type. */
    const rx_dim *const *defines;
    size_t define_count;
} rx_target;

typedef struct rx_parameter {
    rx_target target;
    const char *name;                       /* NULL in a loop */
    const struct rx_parameter *shape_giver; /* NULL, or another, which holds the shape of this */
} rx_parameter;

typedef struct rx_slots {
    size_t *items;
    size_t count, capacity;
} rx_slots;

typedef enum rx_step_kind {
    RX_STEP_PRIMITIVE,
    RX_STEP_OPEN_CALL, /* its ranks or dtypes are known only now, so the host must compile it */
    RX_STEP_SHAPE,     /* evaluates the shape in its type */
    RX_STEP_PRIM,      /* evaluates the value in its type */
    RX_STEP_TUPLE,
    RX_STEP_FIELD,
    RX_STEP_CALL,   /* the first argument is the callee */
    RX_STEP_CAST,   /* gives the first argument, which must have the shape of any second */
    RX_STEP_BRANCH, /* its argument chooses the first segment or the second */
    RX_STEP_LOOP,   /* the arguments are the limit, the condition and the carried values */
    RX_STEP_CHECK,
    RX_STEP_OBSERVE,
} rx_step_kind;

/* A primitive with all that it needs beside its arguments. */
typedef struct rx_kernel_call {
    const struct rx_primitive *primitive;
    const void *params;       /* of the primitive's own type */
    struct rx_packed *packed; /* NULL, or its weights as the kernel wants them */
    uint64_t overwrites;      /* bit i: argument i dies here, and the result may take its memory */
} rx_kernel_call;

typedef struct rx_step {
    rx_step_kind kind;
    bool is_claim; /* the result is held against its type, and gives symbols their values */
    rx_target result;
    rx_slots args, dying;
    union {
        rx_kernel_call call;
        size_t field;
        const struct rx_segment *segments[2];
        rx_check check;
        const char *observed; /* the name under which the host sees the argument */
    };
} rx_step;

static inline size_t rx_segment_count(const rx_step *step) {
    return step->kind == RX_STEP_BRANCH ? 2 : step->kind == RX_STEP_LOOP;
}

typedef struct rx_segment {
    const rx_parameter *params; /* their slots are consecutive */
    size_t param_count;
    const rx_step *steps;
    size_t step_count;
    size_t result_slot;
    rx_slots dying; /* at its end */
} rx_segment;

typedef struct rx_constant {
    size_t slot;
    rx_value *value;
} rx_constant;

typedef struct rx_function_plan {
    const char *name;
    size_t site;
    rx_segment body;
    size_t slot_count, most_args;
    RX_VECTOR(rx_constant) constants;  /* of all its segments */
    RX_VECTOR(const rx_dim *) symbols; /* that it defines, and must restore for its caller */
} rx_function_plan;

/* It is immutable, and several threads may run it at once. */
typedef struct rx_plan {
    const rx_function_plan *entry;
    size_t symbol_count;
} rx_plan;

#endif
