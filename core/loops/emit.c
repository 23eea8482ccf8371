/* Typed operations, as instructions. What has no opcode of its own calls the reference kernels, so
 * that a loop-level function computes exactly as the operators do. */
#include <inttypes.h>

#include "loops/compiler.h"

int rx_loop_emit(rx_loop_compiler *c, rx_instruction instruction) {
    if (c->code.instructions.count >= RX_MAX_LOOP_INSTRUCTIONS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the function passes the limit of %d instructions",
                 RX_MAX_LOOP_INSTRUCTIONS);
    RX_PUSH(c->reader.arena, &c->code.instructions, instruction);
    return (int)c->code.instructions.count - 1;
}

void rx_loop_land(rx_loop_compiler *c, int jump) {
    c->code.instructions.items[jump].to = (int)c->code.instructions.count;
}

int rx_loop_register(rx_loop_compiler *c) {
    if (c->code.registers.count >= RX_MAX_LOOP_INSTRUCTIONS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the function passes the limit of %d values",
                 RX_MAX_LOOP_INSTRUCTIONS);
    RX_PUSH(c->reader.arena, &c->code.registers, (rx_register){0});
    return (int)c->code.registers.count - 1;
}

static rx_operand emit_value(rx_loop_compiler *c, rx_dtype dtype, rx_instruction instruction) {
    instruction.to = rx_loop_register(c);
    rx_loop_emit(c, instruction);
    return (rx_operand){dtype, instruction.to};
}

rx_operand rx_loop_copy(rx_loop_compiler *c, rx_operand x) {
    x = rx_loop_cast(c, x, x.dtype);
    return emit_value(c, x.dtype, (rx_instruction){RX_DO_MOVE, .a = x.reg});
}

static bool is_float(rx_dtype dtype) {
    return rx_dtype_is(dtype, RX_FLOATS);
}

/* From an element in the first bytes of a register to the form in which it is computed. */
static rx_operand widened(rx_loop_compiler *c, rx_operand x) {
    int spare_bits = 64 - 8 * (int)rx_dtype_size(x.dtype);
    if (x.dtype != rx_dtype_computed(x.dtype))
        return emit_value(c, x.dtype,
                          (rx_instruction){RX_DO_APPLY, .a = x.reg,
                                           .loop = rx_reference_cast(x.dtype, RX_FLOAT32)});
    if (is_float(x.dtype) || spare_bits == 0)
        return x;
    rx_opcode opcode = rx_dtype_is(x.dtype, RX_SIGNED) ? RX_DO_SIGN_EXTEND : RX_DO_ZERO_EXTEND;
    return emit_value(c, x.dtype, (rx_instruction){opcode, .a = x.reg, .b = spare_bits});
}

/* The reverse, to any dtype. Between integers the first bytes are right as they are. */
static rx_operand narrowed(rx_loop_compiler *c, rx_operand x, rx_dtype dtype) {
    rx_dtype held = rx_dtype_computed(x.dtype);
    if (held == dtype || (!is_float(held) && rx_dtype_is(dtype, RX_INTEGERS))) {
        x.dtype = dtype;
        return x;
    }
    return emit_value(
        c, dtype,
        (rx_instruction){RX_DO_APPLY, .a = x.reg, .loop = rx_reference_cast(held, dtype)});
}

static rx_operand constant(rx_loop_compiler *c, rx_operand literal, rx_dtype dtype) {
    rx_register element = {0};
    if (is_float(literal.dtype))
        rx_store_double(dtype, &element, literal.real);
    else
        rx_store_int(dtype, &element, literal.integer);
    int reg = rx_loop_register(c);
    rx_register *value = &c->code.registers.items[reg];
    if (is_float(dtype))
        rx_store_double(rx_dtype_computed(dtype), value, rx_load_double(dtype, &element));
    else
        value->integer = rx_load_int(dtype, &element);
    return (rx_operand){dtype, reg, .is_variable = true};
}

rx_operand rx_loop_cast(rx_loop_compiler *c, rx_operand x, rx_dtype dtype) {
    if (x.is_literal)
        return constant(c, x, dtype);
    return x.dtype == dtype ? x : widened(c, narrowed(c, x, dtype));
}

static bool literal_fits(rx_operand literal, rx_dtype dtype) {
    return is_float(dtype) || (!is_float(literal.dtype) && rx_dtype_holds(dtype, literal.integer));
}

static bool are_integers(rx_dtype a, rx_dtype b) {
    return rx_dtype_is(a, RX_INTEGERS) && rx_dtype_is(b, RX_INTEGERS);
}

static const char *describe(rx_loop_compiler *c, rx_operand x) {
    if (!x.is_literal)
        return rx_dtype_name(x.dtype);
    return is_float(x.dtype) ? "a float literal"
                             : rx_format(c->reader.arena, "%" PRId64, x.integer);
}

rx_operand rx_loop_coerce(rx_loop_compiler *c, rx_operand x, rx_dtype dtype, const char *role) {
    if (x.is_literal ? !literal_fits(x, dtype) : x.dtype != dtype && !are_integers(x.dtype, dtype))
        rx_loop_fail(c, RX_CODE_DTYPE_MISMATCH, "%s must be %s, not %s; %s(...) converts it", role,
                     rx_dtype_name(dtype), describe(c, x), rx_dtype_name(dtype));
    return rx_loop_cast(c, x, dtype);
}

void rx_loop_unify(rx_loop_compiler *c, rx_operand *x, rx_operand *y, const char *operation) {
    bool follows_x = y->is_literal && (!x->is_literal || is_float(x->dtype));
    rx_dtype dtype = follows_x ? x->dtype : y->dtype;
    const rx_operand *follower = follows_x ? y : x;
    if (follower->is_literal ? !literal_fits(*follower, dtype) : follower->dtype != dtype) {
        if (!are_integers(x->dtype, y->dtype) || x->dtype == RX_UINT64 || y->dtype == RX_UINT64)
            rx_loop_fail(c, RX_CODE_DTYPE_MISMATCH,
                         "the operands of `%s` must have one dtype, not %s and %s; a cast such as "
                         "float32(...) converts one",
                         operation, describe(c, *x), describe(c, *y));
        dtype = RX_INT64;
    }
    *x = x->is_literal ? constant(c, *x, dtype) : *x;
    *y = y->is_literal ? constant(c, *y, dtype) : *y;
    x->dtype = y->dtype = dtype;
}

static rx_opcode opcode_for(rx_scalar_op op, rx_dtype dtype) {
    static const struct {
        rx_opcode integer, float32, float64;
    } opcodes[RX_SCALAR_COUNT] = {
        [RX_SCALAR_ADD] = {RX_DO_ADD, RX_DO_ADD_32, RX_DO_ADD_64},
        [RX_SCALAR_SUBTRACT] = {RX_DO_SUBTRACT, RX_DO_SUBTRACT_32, RX_DO_SUBTRACT_64},
        [RX_SCALAR_MULTIPLY] = {RX_DO_MULTIPLY, RX_DO_MULTIPLY_32, RX_DO_MULTIPLY_64},
        [RX_SCALAR_DIVIDE] = {RX_DO_APPLY, RX_DO_DIVIDE_32, RX_DO_DIVIDE_64},
        [RX_SCALAR_FLOOR_DIVIDE] = {RX_DO_FLOOR_DIVIDE},
        [RX_SCALAR_FLOOR_MOD] = {RX_DO_FLOOR_MOD},
        [RX_SCALAR_MINIMUM] = {RX_DO_MINIMUM},
        [RX_SCALAR_MAXIMUM] = {RX_DO_MAXIMUM},
        [RX_SCALAR_EQUAL] = {RX_DO_EQUAL},
        [RX_SCALAR_NOT_EQUAL] = {RX_DO_NOT_EQUAL},
        [RX_SCALAR_LESS] = {RX_DO_LESS},
        [RX_SCALAR_LESS_EQUAL] = {RX_DO_LESS_EQUAL},
    };
    if (is_float(dtype))
        return dtype == RX_FLOAT64 ? opcodes[op].float64 : opcodes[op].float32;
    return dtype == RX_BOOL || dtype == RX_UINT64 ? RX_DO_APPLY : opcodes[op].integer;
}

/* Contractions spend their time in these four instructions, so they go as one. */
static void join_product(rx_loop_compiler *c) {
    if (c->code.instructions.count < 4)
        return;
    rx_instruction *in = c->code.instructions.items + c->code.instructions.count - 4;
    bool has_form = in[0].opcode == RX_DO_LOAD_4 && in[1].opcode == RX_DO_LOAD_4 &&
                    in[2].opcode == RX_DO_MULTIPLY_32 && in[3].opcode == RX_DO_ADD_32;
    if (has_form && in[2].a == in[0].to && in[2].b == in[1].to && in[3].b == in[2].to &&
        in[3].a < in[0].to)
        in[0].opcode = RX_DO_ADD_PRODUCT;
}

rx_operand rx_loop_compute(rx_loop_compiler *c, rx_scalar_op op, rx_operand x, rx_operand y) {
    const rx_scalar_info *info = &rx_scalar_infos[op];
    if (info->dtypes == RX_FLOATS && x.is_literal && y.is_literal)
        x = constant(c, x, RX_FLOAT32);
    rx_loop_unify(c, &x, &y, info->name);
    if (!rx_dtype_is(x.dtype, info->dtypes))
        rx_loop_fail(c, RX_CODE_INVALID_DTYPE, "`%s` does not take %s", info->name,
                     rx_dtype_name(x.dtype));
    if (op == RX_SCALAR_GREATER || op == RX_SCALAR_GREATER_EQUAL)
        return rx_loop_compute(c, op == RX_SCALAR_GREATER ? RX_SCALAR_LESS : RX_SCALAR_LESS_EQUAL,
                               y, x);
    rx_instruction in = {opcode_for(op, x.dtype), .a = x.reg, .b = y.reg, .text = c->text};
    if (in.opcode == RX_DO_APPLY) {
        bool divides = op == RX_SCALAR_DIVIDE || op == RX_SCALAR_MOD ||
                       op == RX_SCALAR_FLOOR_DIVIDE || op == RX_SCALAR_FLOOR_MOD;
        if (divides && !is_float(x.dtype))
            rx_loop_emit(c, (rx_instruction){RX_DO_CHECK_DIVISOR, .a = y.reg, .text = c->text});
        in.loop = rx_loops_of(rx_dtype_computed(x.dtype))->scalar[op];
    }
    rx_operand result = emit_value(c, info->gives_bool ? RX_BOOL : x.dtype, in);
    join_product(c);
    bool is_wide = is_float(result.dtype) || (info->gives_bool && in.opcode != RX_DO_APPLY);
    return is_wide ? result : widened(c, result);
}

static rx_instruction access_to(const rx_place *place, rx_opcode of_one_byte, rx_dtype dtype) {
    int sizes_below = __builtin_ctz((unsigned)rx_dtype_size(dtype));
    return (rx_instruction){(rx_opcode)((int)of_one_byte + sizes_below), .a = place->row,
                            .b = place->column, .c = place->name->buffer, .text = place->text};
}

rx_operand rx_loop_load(rx_loop_compiler *c, const rx_place *place) {
    if (place->name->kind != RX_NAMES_BUFFER)
        return place->name->scalar;
    rx_dtype dtype = c->code.buffers.items[place->name->buffer].dtype;
    return widened(c, emit_value(c, dtype, access_to(place, RX_DO_LOAD_1, dtype)));
}

void rx_loop_store(rx_loop_compiler *c, const rx_place *place, rx_operand value) {
    const rx_loop_name *name = place->name;
    const char *role = rx_format(c->reader.arena, "a value for `%s`", name->name);
    if (name->kind != RX_NAMES_BUFFER) {
        value = rx_loop_coerce(c, value, name->scalar.dtype, role);
        rx_loop_emit(c, (rx_instruction){RX_DO_MOVE, name->scalar.reg, value.reg});
        return;
    }
    rx_buffer_info *buffer = &c->code.buffers.items[name->buffer];
    buffer->is_written = true;
    rx_instruction store = access_to(place, RX_DO_STORE_1, buffer->dtype);
    store.to = narrowed(c, rx_loop_coerce(c, value, buffer->dtype, role), buffer->dtype).reg;
    rx_loop_emit(c, store);
}
