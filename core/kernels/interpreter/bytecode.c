#include "kernels/interpreter/bytecode.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

/* About this many instructions, or elements cleared, pass between two looks at the clock. */
#define WORK_PER_CLOCK_READING (1 << 20)

typedef struct buffer {
    char *data;
    uint64_t rows, columns;
    int64_t shape[RX_MAX_RANK];
    rx_buffer *memory; /* NULL for an input */
} buffer;

typedef struct machine {
    const rx_bytecode *code;
    rx_pool *pool;
    rx_register *registers;
    buffer *buffers;
    const rx_deadline *deadline;
} machine;

static void describe(buffer *out, const rx_tensor *tensor) {
    out->data = tensor->data;
    out->rows = out->columns = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        out->shape[axis] = tensor->shape[axis];
        out->rows *= out->columns;
        out->columns = (uint64_t)tensor->shape[axis];
    }
}

static _Noreturn void fail_index(machine m, const rx_instruction *in, int axis, int64_t index) {
    rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
             "index %" PRId64 " is out of range for axis %d of `%s`, whose extent is %" PRId64
             ", in `%s`",
             index, axis, m.code->buffers.items[in->c].name, m.buffers[in->c].shape[axis],
             in->text);
}

/* Only the row of a matrix has not been checked by an earlier instruction. */
static _Noreturn void fail_access(machine m, const rx_instruction *in) {
    const rx_register *r = m.registers;
    if (r[in->b].bits >= m.buffers[in->c].columns)
        fail_index(m, in, m.code->buffers.items[in->c].rank - 1, r[in->b].integer);
    fail_index(m, in, 0, r[in->a].integer);
}

static inline void *element(const machine *m, const rx_instruction *in, size_t size) {
    const buffer *of = &m->buffers[in->c];
    uint64_t row = m->registers[in->a].bits, column = m->registers[in->b].bits;
    if (row >= of->rows || column >= of->columns)
        fail_access(*m, in);
    return of->data + (row * of->columns + column) * size;
}

static inline uint64_t load(const machine *m, const rx_instruction *in, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, element(m, in, size), size);
    return bits;
}

static inline void store(const machine *m, const rx_instruction *in, size_t size) {
    memcpy(element(m, in, size), &m->registers[in->to], size);
}

static inline void add_product(const machine *m, const rx_instruction *in) {
    float x = *(const float *)element(m, &in[0], sizeof x);
    float y = *(const float *)element(m, &in[1], sizeof y);
    float product = x * y, sum = m->registers[in[3].a].float32 + product;
    m->registers[in[0].to].float32 = x;
    m->registers[in[1].to].float32 = y;
    m->registers[in[2].to].float32 = product;
    m->registers[in[3].to].float32 = sum;
}

static inline uint64_t next_row(const machine *m, const rx_instruction *in) {
    uint64_t extent = (uint64_t)m->buffers[in->c].shape[in->axis];
    if (m->registers[in->b].bits >= extent)
        fail_index(*m, in, in->axis, m->registers[in->b].integer);
    return m->registers[in->a].bits * extent + m->registers[in->b].bits;
}

/* Returns the work that it took. */
static int64_t allocate(machine m, const rx_instruction *in) {
    const rx_buffer_info *info = &m.code->buffers.items[in->c];
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < info->rank; axis++)
        shape[axis] = m.registers[in->a + axis].integer;
    rx_tensor tensor = rx_tensor_of(info->dtype, info->rank, shape);
    buffer *own = &m.buffers[in->c];
    rx_buffer_release(own->memory);
    own->memory = rx_pool_take(m.pool, rx_tensor_bytes(&tensor));
    tensor.data = memset(own->memory->data, 0, own->memory->size);
    describe(own, &tensor);
    return rx_tensor_count(&tensor);
}

static inline void check_divisor(const rx_instruction *in, int64_t divisor) {
    if (divisor == 0)
        rx_throw(RX_CODE_DIVISION_BY_ZERO, "integer division by zero in `%s`", in->text);
}

static inline int64_t after_work(const machine *m, int64_t budget, int64_t work) {
    if (work < budget)
        return budget - work;
    rx_check_deadline(m->deadline);
    return WORK_PER_CLOCK_READING;
}

#define COMPUTE(opcode, field, result)                                                             \
    case RX_DO_##opcode:                                                                           \
        r[in->to].field = (result);                                                                \
        break
#define INFIX(opcode, field, operator)                                                             \
    COMPUTE(opcode, field, r[in->a].field operator r[in->b].field)

/* The machine is a copy, so that no store to a register or a buffer can seem to change it. */
// NOLINTNEXTLINE(readability-function-size,readability-function-cognitive-complexity)
static void execute(const machine m) {
    rx_register *r = m.registers;
    const rx_instruction *start = m.code->instructions.items, *next = start;
    for (int64_t budget = WORK_PER_CLOCK_READING;;) {
        const rx_instruction *in = next++;
        switch (in->opcode) {
            COMPUTE(MOVE, bits, r[in->a].bits);
            COMPUTE(SIGN_EXTEND, integer, (int64_t)(r[in->a].bits << in->b) >> in->b);
            COMPUTE(ZERO_EXTEND, bits, r[in->a].bits << in->b >> in->b);
            COMPUTE(MINIMUM, integer, rx_lesser(r[in->a].integer, r[in->b].integer));
            COMPUTE(MAXIMUM, integer, rx_greater(r[in->a].integer, r[in->b].integer));
            COMPUTE(LOAD_1, bits, load(&m, in, 1));
            COMPUTE(LOAD_2, bits, load(&m, in, 2));
            COMPUTE(LOAD_4, bits, load(&m, in, 4));
            COMPUTE(LOAD_8, bits, load(&m, in, 8));
            COMPUTE(INDEX, bits, next_row(&m, in));
            INFIX(ADD, bits, +);
            INFIX(SUBTRACT, bits, -);
            INFIX(MULTIPLY, bits, *);
            INFIX(EQUAL, integer, ==);
            INFIX(NOT_EQUAL, integer, !=);
            INFIX(LESS, integer, <);
            INFIX(LESS_EQUAL, integer, <=);
            INFIX(ADD_32, float32, +);
            INFIX(SUBTRACT_32, float32, -);
            INFIX(MULTIPLY_32, float32, *);
            INFIX(DIVIDE_32, float32, /);
            INFIX(ADD_64, float64, +);
            INFIX(SUBTRACT_64, float64, -);
            INFIX(MULTIPLY_64, float64, *);
            INFIX(DIVIDE_64, float64, /);
        case RX_DO_APPLY:
            rx_apply(in->loop, &r[in->to], &r[in->a], &r[in->b], 1);
            break;
        case RX_DO_FLOOR_DIVIDE:
            check_divisor(in, r[in->b].integer);
            r[in->to].integer = rx_floor_div(r[in->a].integer, r[in->b].integer);
            break;
        case RX_DO_FLOOR_MOD:
            check_divisor(in, r[in->b].integer);
            r[in->to].integer = rx_floor_mod(r[in->a].integer, r[in->b].integer);
            break;
        case RX_DO_STORE_1:
            store(&m, in, 1);
            break;
        case RX_DO_STORE_2:
            store(&m, in, 2);
            break;
        case RX_DO_STORE_4:
            store(&m, in, 4);
            break;
        case RX_DO_STORE_8:
            store(&m, in, 8);
            break;
        case RX_DO_ADD_PRODUCT:
            add_product(&m, in);
            next += 3;
            break;
        case RX_DO_ALLOC:
            budget = after_work(&m, budget, allocate(m, in));
            break;
        case RX_DO_JUMP:
            next = start + in->to;
            break;
        case RX_DO_JUMP_IF:
            if (r[in->a].bits)
                next = start + in->to;
            break;
        case RX_DO_JUMP_UNLESS:
            if (!r[in->a].bits)
                next = start + in->to;
            break;
        case RX_DO_JUMP_UNLESS_EQUAL:
            if (r[in->a].bits != r[in->b].bits)
                next = start + in->to;
            break;
        case RX_DO_NEXT:
            if (r[in->b].bits - r[in->a].bits <= r[in->c].bits)
                break;
            r[in->a].bits += r[in->c].bits;
            /* fall through */
        case RX_DO_REPEAT:
            next = start + in->to;
            budget = after_work(&m, budget, in - next + 1);
            break;
        case RX_DO_CHECK_DIVISOR:
            check_divisor(in, r[in->a].integer);
            break;
        case RX_DO_ASSERT:
            if (!r[in->a].bits)
                rx_throw(RX_CODE_ASSERTION_FAILED, "%s", in->text);
            break;
        case RX_DO_STOP:
            return;
        default:
            __builtin_unreachable();
        }
    }
}

void rx_run_bytecode(rx_cpu *cpu, const rx_bytecode *code, const rx_tensor *inputs,
                     const rx_deadline *deadline) {
    machine m = {code, cpu->pool, .deadline = deadline};
    m.registers = rx_scratch(cpu, (int64_t)code->registers.count, sizeof *m.registers);
    memcpy(m.registers, code->registers.items, code->registers.count * sizeof *m.registers);
    m.buffers = rx_scratch(cpu, (int64_t)code->buffers.count, sizeof *m.buffers);
    for (size_t i = 0; i < code->buffers.count; i++) {
        m.buffers[i] = (buffer){0};
        if (i < code->input_count)
            describe(&m.buffers[i], &inputs[i]);
    }
    execute(m);
    for (size_t i = 0; i < code->buffers.count; i++)
        rx_buffer_release(m.buffers[i].memory);
}
