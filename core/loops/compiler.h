/* Inside the compiler of loop-level functions, which checks and emits in one pass. */
#ifndef RX_LOOPS_COMPILER_H
#define RX_LOOPS_COMPILER_H

#include "kernels/interpreter/bytecode.h"
#include "loops/loops.h"
#include "syntax/syntax.h"

/* The register that holds 0. */
#define RX_ZERO_REGISTER 0

/* A literal has no register yet, and takes the dtype of what it meets. Until then it is an int64,
 * or a float32 whose exact value is `real`. */
typedef struct rx_operand {
    rx_dtype dtype;
    int reg;
    bool is_literal;
    bool is_variable; /* so its register may change later */
    int64_t integer;
    double real;
} rx_operand;

typedef enum rx_loop_name_kind {
    RX_NAMES_NOTHING, /* its definition has an error, so its uses fail in silence */
    RX_NAMES_CONSTANT,
    RX_NAMES_VARIABLE,
    RX_NAMES_BUFFER,
} rx_loop_name_kind;

typedef struct rx_loop_name {
    const char *name;
    rx_loop_name_kind kind;
    rx_operand scalar;
    int buffer;
    const struct rx_loop_name *hidden; /* what the name meant before */
} rx_loop_name;

typedef struct rx_loop_compiler {
    rx_json_reader reader;
    rx_bytecode code;
    rx_table names;
    RX_VECTOR(const rx_loop_name *) defined;
    struct rx_loop_exits *exits; /* of the innermost loop */

    /* The expression that is being read. */
    const rx_json *json;
    const char *text;
    int depth;
} rx_loop_compiler;

/* A scalar variable, or an element of a buffer. */
typedef struct rx_place {
    const rx_loop_name *name;
    int row, column; /* registers */
    const char *text;
} rx_place;

/* Reports an error in the expression, and throws. */
_Noreturn void rx_loop_fail(rx_loop_compiler *c, rx_code code, const char *format, ...)
    RX_PRINTF(3, 4);

/* `json` is a string, a number or a bool. */
rx_operand rx_loop_expression(rx_loop_compiler *c, const rx_json *json);
rx_place rx_loop_place(rx_loop_compiler *c, const rx_json *json);

/* Returns the position of the instruction. */
int rx_loop_emit(rx_loop_compiler *c, rx_instruction instruction);
/* Makes the jump at a position go to the next instruction that is emitted. */
void rx_loop_land(rx_loop_compiler *c, int jump);
int rx_loop_register(rx_loop_compiler *c);
/* In a new register. */
rx_operand rx_loop_copy(rx_loop_compiler *c, rx_operand x);

/* An explicit conversion, which always succeeds. */
rx_operand rx_loop_cast(rx_loop_compiler *c, rx_operand x, rx_dtype dtype);
/* An implicit one: of a literal that fits, or between integers. `role` is for the message. */
rx_operand rx_loop_coerce(rx_loop_compiler *c, rx_operand x, rx_dtype dtype, const char *role);
/* Gives two operands one dtype and registers, without an instruction. */
void rx_loop_unify(rx_loop_compiler *c, rx_operand *x, rx_operand *y, const char *operation);
/* A unary operation gets its operand twice. */
rx_operand rx_loop_compute(rx_loop_compiler *c, rx_scalar_op op, rx_operand x, rx_operand y);

rx_operand rx_loop_load(rx_loop_compiler *c, const rx_place *place);
void rx_loop_store(rx_loop_compiler *c, const rx_place *place, rx_operand value);

#endif
