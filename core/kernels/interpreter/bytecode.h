/* The register machine that runs loop-level functions. It checks every index, and looks at the
 * clock as it loops; that the registers and buffers it names exist is the compiler's to ensure. */
#ifndef RX_KERNELS_INTERPRETER_BYTECODE_H
#define RX_KERNELS_INTERPRETER_BYTECODE_H

#include "base/clock.h"
#include "kernels/elements/loops.h"

/* Integers and bools are extended to 64 bits, and the 16-bit floats are held as float32. A narrower
 * value lies in the first bytes, so a register is also an array of one element of its dtype. */
typedef union rx_register {
    int64_t integer;
    uint64_t bits;
    float float32;
    double float64;
} rx_register;

/* Unless a comment says otherwise, register `to` gets the result for the registers `a` and `b`. */
typedef enum rx_opcode {
    RX_DO_APPLY, /* the kernels' own `loop`, on one element */
    RX_DO_MOVE,
    RX_DO_SIGN_EXTEND, /* over the `b` highest bits */
    RX_DO_ZERO_EXTEND,

    /* The most frequent operations go without a call: on int64, float32 and float64. */
    RX_DO_ADD,
    RX_DO_SUBTRACT,
    RX_DO_MULTIPLY,
    RX_DO_FLOOR_DIVIDE,
    RX_DO_FLOOR_MOD,
    RX_DO_MINIMUM,
    RX_DO_MAXIMUM,
    RX_DO_EQUAL,
    RX_DO_NOT_EQUAL,
    RX_DO_LESS,
    RX_DO_LESS_EQUAL,
    RX_DO_ADD_32,
    RX_DO_SUBTRACT_32,
    RX_DO_MULTIPLY_32,
    RX_DO_DIVIDE_32,
    RX_DO_ADD_64,
    RX_DO_SUBTRACT_64,
    RX_DO_MULTIPLY_64,
    RX_DO_DIVIDE_64,

    /* The buffer `c` counts as a matrix whose columns are its last axis, with `a` for the row and
     * `b` for the column. The number is the size of an element. A store reads `to`. */
    RX_DO_LOAD_1,
    RX_DO_LOAD_2,
    RX_DO_LOAD_4,
    RX_DO_LOAD_8,
    RX_DO_STORE_1,
    RX_DO_STORE_2,
    RX_DO_STORE_4,
    RX_DO_STORE_8,
    /* The first load of `sum + a[i] * b[j]` in float32, which does the next three instructions too.
     */
    RX_DO_ADD_PRODUCT,
    RX_DO_INDEX, /* the row `a` of the axes so far, and the index `b` on `axis`, give a row */
    RX_DO_ALLOC, /* makes the buffer `c` zeros, with the extents in the registers from `a` on */

    /* Here `to` is the position of an instruction. */
    RX_DO_JUMP,
    RX_DO_JUMP_IF,
    RX_DO_JUMP_UNLESS,
    RX_DO_JUMP_UNLESS_EQUAL,
    RX_DO_REPEAT, /* the only jump that goes back, beside the next */
    RX_DO_NEXT,   /* adds the positive `c` to `a` and goes back, unless that would reach `b` */

    RX_DO_CHECK_DIVISOR, /* fails if `a` is 0 */
    RX_DO_ASSERT,        /* the same, with `text` for the message */
    RX_DO_STOP,
} rx_opcode;

typedef struct rx_instruction {
    rx_opcode opcode;
    int to, a, b, c, axis;
    union {
        rx_loop *loop;
        const char *text; /* the expression, for one that can fail */
    };
} rx_instruction;

typedef struct rx_buffer_info {
    const char *name;
    rx_dtype dtype;
    int rank;
    bool is_written;
} rx_buffer_info;

typedef struct rx_bytecode {
    RX_VECTOR(rx_instruction) instructions;
    RX_VECTOR(rx_register) registers;  /* as they start, which gives the constants */
    RX_VECTOR(rx_buffer_info) buffers; /* the inputs first */
    size_t input_count;
} rx_bytecode;

/* `inputs` are row-major and fit their buffers. */
void rx_run_bytecode(rx_cpu *cpu, const rx_bytecode *code, const rx_tensor *inputs,
                     const rx_deadline *deadline);

#endif
