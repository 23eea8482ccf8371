/* Saving the parameters of a step. They are plain bytes, but for those of three primitives. */
#include "export/image.h"
#include "runtime/primitives.h"

static rx_place save_expression(rx_image *image, const rx_expression *expression) {
    rx_place at = rx_image_reserve(image, 1, sizeof *expression);
    rx_place steps =
        rx_image_reserve(image, (size_t)expression->step_count, sizeof(rx_scalar_step));
    RX_SAVE(image, at, expression, input_count);
    RX_SAVE(image, at, expression, step_count);
    RX_POINT(image, at, expression, steps, steps);
    for (int i = 0; i < expression->step_count; i++, steps += sizeof(rx_scalar_step)) {
        const rx_scalar_step *step = &expression->steps[i];
        RX_SAVE(image, steps, step, op);
        RX_SAVE(image, steps, step, cast_to);
        RX_SAVE(image, steps, step, operands);
        RX_SAVE(image, steps, step, is_implied);
    }
    return at;
}

static rx_place save_in_place(rx_image *image, const rx_in_place_params *params) {
    rx_place at = rx_image_reserve(image, 1, sizeof *params);
    RX_SAVE(image, at, params, count);
    RX_POINT(image, at, params, indices,
             rx_image_copy(image, params->indices, params->count, sizeof(int64_t)));
    return at;
}

/* A loop is saved as what it is looked up by. */
static void save_loop(rx_image *image, rx_place pointer, rx_loop *loop) {
    for (rx_dtype dtype = RX_BOOL; rx_dtype_executes(dtype); dtype++) {
        for (size_t op = 0; !rx_dtype_is_half(dtype) && op < RX_SCALAR_COUNT; op++) {
            if (rx_loops_of(dtype)->scalar[op] == loop) {
                rx_image_link(image, pointer, RX_LINK_SCALAR_LOOP, op * RX_DTYPE_COUNT + dtype);
                return;
            }
        }
        for (rx_dtype from = RX_BOOL; rx_dtype_executes(from); from++) {
            if (from != dtype && rx_reference_cast(from, dtype) == loop) {
                rx_image_link(image, pointer, RX_LINK_CAST_LOOP,
                              (size_t)from * RX_DTYPE_COUNT + dtype);
                return;
            }
        }
    }
    rx_throw(RX_CODE_UNSUPPORTED, "a loop-level function has an operation that cannot be exported");
}

static void save_instruction(rx_image *image, rx_place at, const rx_instruction *instruction) {
    rx_image_put(image, at, instruction, offsetof(rx_instruction, axis) + sizeof instruction->axis);
    if (instruction->opcode == RX_DO_APPLY)
        save_loop(image, RX_AT(at, instruction, loop), instruction->loop);
    else
        RX_POINT(image, at, instruction, text, rx_image_string(image, instruction->text));
}

static void save_buffer_info(rx_image *image, rx_place at, const rx_buffer_info *buffer) {
    RX_POINT(image, at, buffer, name, rx_image_string(image, buffer->name));
    RX_SAVE(image, at, buffer, dtype);
    RX_SAVE(image, at, buffer, rank);
    RX_SAVE(image, at, buffer, is_written);
}

static rx_place save_bytecode(rx_image *image, const rx_bytecode_params *params) {
    const rx_bytecode *code = &params->code;
    rx_place at = rx_image_reserve(image, 1, sizeof *params);
    rx_place instructions =
        rx_image_reserve(image, code->instructions.count, sizeof(rx_instruction));
    rx_place buffers = rx_image_reserve(image, code->buffers.count, sizeof(rx_buffer_info));
    for (size_t i = 0; i < code->instructions.count; i++)
        save_instruction(image, instructions + i * sizeof(rx_instruction),
                         &code->instructions.items[i]);
    for (size_t i = 0; i < code->buffers.count; i++)
        save_buffer_info(image, buffers + i * sizeof(rx_buffer_info), &code->buffers.items[i]);
    RX_POINT(image, at, params, code.instructions.items, instructions);
    RX_POINT(image, at, params, code.buffers.items, buffers);
    RX_POINT(
        image, at, params, code.registers.items,
        rx_image_copy(image, code->registers.items, code->registers.count, sizeof(rx_register)));
    RX_SAVE(image, at, params, code.instructions.count);
    RX_SAVE(image, at, params, code.buffers.count);
    RX_SAVE(image, at, params, code.registers.count);
    RX_SAVE(image, at, params, code.input_count);
    RX_SAVE(image, at, params, param_count);
    return at;
}

rx_place rx_save_params(rx_image *image, const rx_kernel_call *call) {
    if (call->primitive == &rx_primitive_map)
        return save_expression(image, call->params);
    if (call->primitive == &rx_primitive_call_in_place)
        return save_in_place(image, call->params);
    if (call->primitive == &rx_primitive_bytecode)
        return save_bytecode(image, call->params);
    return rx_image_copy(image, call->params, 1, call->primitive->params_size);
}
