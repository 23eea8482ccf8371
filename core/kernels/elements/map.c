/* The elementwise map. An expression becomes a list of typed loops, which run one after the other
 * over a tile of the output while the values between them stay in the first-level cache.
 * Consecutive float32 arithmetic goes further, and runs as one chain in registers. */
#include <stdatomic.h>

#include "kernels/cpu/isa.h"

#define MAP_TILE 512
/* A step takes at most three loops, and the result two more. */
#define MAX_LOOPS (3 * RX_MAX_MAP_STEPS + 2)
#define MAX_VALUES (RX_MAX_MAP_INPUTS + MAX_LOOPS)

/* An input, or the result of a loop. */
typedef struct value {
    rx_dtype dtype;
    bool uniform; /* the same in every tile, so one tile of it serves all */
    int last_use;
    int buffer;

    rx_loop *loop; /* for an input, the cast that widens it or NULL */
    int operand_count, operands[3];
    bool (*has_zero)(const void *divisors, int64_t count); /* for an integer division */

    rx_scalar_op link; /* the operation if it can be part of a chain, or else RX_SCALAR_CAST */
    bool continues;    /* the next value takes this one from its registers */
} value;

typedef struct program {
    const rx_cpu *cpu;
    int input_count, value_count;
    value values[MAX_VALUES]; /* the last is the result */
    rx_walk inputs[RX_MAX_MAP_INPUTS];

    char *out;
    int64_t out_size, tile, buffer_bytes;
    rx_workspace buffers;
    atomic_bool divided_by_zero;
} program;

static int emit(program *map, rx_loop *loop, rx_dtype dtype, int count, const int *operands) {
    int index = map->value_count++;
    value *result = &map->values[index];
    *result = (value){.dtype = dtype, .uniform = true, .loop = loop, .operand_count = count};
    for (int i = 0; i < count; i++) {
        result->operands[i] = operands[i];
        result->uniform &= map->values[operands[i]].uniform;
        map->values[operands[i]].last_use = index;
    }
    return index;
}

static int emit_cast(program *map, int operand, rx_dtype to) {
    rx_dtype from = map->values[operand].dtype;
    if (rx_dtype_is_narrow(to) && from != to)
        operand = emit_cast(map, operand, rx_narrowed_by_way_of(from, to));
    rx_loop *cast = rx_cast_loop(map->cpu, map->values[operand].dtype, to);
    return cast ? emit(map, cast, to, 1, &operand) : operand;
}

/* Exporters spell squares and cubes as powers, which cost many times a product. Gives -1 for any
 * other exponent. */
static int emit_small_power(program *map, int base, const rx_tensor *exponent) {
    double power = rx_load_double(exponent->dtype, exponent->data);
    if (power != 2 && power != 3)
        return -1;
    rx_dtype dtype = map->values[base].dtype;
    rx_loop *multiply = rx_scalar_loop(map->cpu, RX_SCALAR_MULTIPLY, dtype);
    int square = emit(map, multiply, dtype, 2, (int[]){base, base});
    return power == 2 ? square : emit(map, multiply, dtype, 2, (int[]){square, base});
}

static bool divides(rx_scalar_op op) {
    return op == RX_SCALAR_DIVIDE || op == RX_SCALAR_MOD || op == RX_SCALAR_FLOOR_DIVIDE ||
           op == RX_SCALAR_FLOOR_MOD;
}

static bool is_one_value(const rx_walk *input) {
    return input->count == 1 || (input->rank == 1 && input->steps[0] == 0);
}

static int emit_step(program *map, const rx_scalar_step *step, const int *operands,
                     const rx_tensor *inputs, bool is_last) {
    if (step->op == RX_SCALAR_CAST) {
        int rounded = emit_cast(map, operands[0], step->cast_to);
        return is_last ? rounded : emit_cast(map, rounded, rx_dtype_computed(step->cast_to));
    }
    if (step->op == RX_SCALAR_POWER && operands[1] < map->input_count &&
        is_one_value(&map->inputs[operands[1]])) {
        int product = emit_small_power(map, operands[0], &inputs[operands[1]]);
        if (product >= 0)
            return product;
    }
    const rx_scalar_info *info = &rx_scalar_infos[step->op];
    rx_dtype dtype = map->values[operands[step->op == RX_SCALAR_WHERE]].dtype;
    rx_loop *loop = rx_scalar_loop(map->cpu, step->op, dtype);
    RX_ASSERT(loop);
    int result = emit(map, loop, info->gives_bool ? RX_BOOL : dtype, info->operand_count, operands);
    if (map->cpu->isa && dtype == RX_FLOAT32 && rx_can_link(step->op))
        map->values[result].link = step->op;
    if (divides(step->op) && rx_dtype_is(dtype, RX_INTEGERS))
        map->values[result].has_zero = rx_loops_of(dtype)->has_zero;
    return result;
}

static void emit_expression(program *map, const rx_expression *expression, const rx_tensor *inputs,
                            rx_dtype out_dtype) {
    int value_of[RX_MAX_MAP_INPUTS + RX_MAX_MAP_STEPS];
    int count = 0, result = 0;
    for (; count < expression->input_count; count++)
        result = value_of[count] = count;
    for (int i = 0; i < expression->step_count; i++) {
        const rx_scalar_step *step = &expression->steps[i];
        int operands[3] = {0};
        for (int j = 0; j < rx_scalar_infos[step->op].operand_count; j++) {
            RX_ASSERT(step->operands[j] < count);
            operands[j] = value_of[step->operands[j]];
        }
        result = value_of[count++] =
            emit_step(map, step, operands, inputs, i + 1 == expression->step_count);
    }
    /* The last loop writes the output, so there has to be one, if only to copy. */
    result = emit_cast(map, result, out_dtype);
    if (result < map->input_count || result != map->value_count - 1)
        result = emit(map, rx_reference_cast(out_dtype, out_dtype), out_dtype, 1, &result);
    map->values[result].uniform = false;
}

/* Gives each value a buffer that no live value has, and returns how many there are. */
static int assign_buffers(program *map) {
    int busy_until[MAX_VALUES], count = 0;
    for (int i = 0; i < map->value_count; i++) {
        value *next = &map->values[i];
        int buffer = next->uniform ? count : 0;
        while (buffer < count && busy_until[buffer] >= i)
            buffer++;
        count += buffer == count;
        busy_until[buffer] = next->uniform ? MAX_VALUES : next->last_use;
        next->buffer = buffer;
    }
    return count;
}

static void find_chains(program *map) {
    for (int i = map->input_count; i + 1 < map->value_count; i++) {
        value *current = &map->values[i], *next = current + 1;
        current->continues = rx_can_link(current->link) && rx_can_link(next->link) &&
                             !current->uniform && current->last_use == i + 1 &&
                             next->operands[0] != next->operands[1];
    }
}

/* Runs the chain that ends with the value `last`. */
static void run_chain(const program *map, int last, void *out, const void **tiles, int64_t count) {
    int first = last;
    while (map->values[first - 1].continues)
        first--;
    rx_link links[MAX_LOOPS];
    for (int i = first; i <= last; i++) {
        const value *step = &map->values[i];
        bool reversed = i > first && step->operands[1] == i - 1;
        links[i - first] = (rx_link){step->link, reversed, tiles[step->operands[!reversed]]};
    }
    map->cpu->isa->loops->chain(out, tiles[map->values[first].operands[0]], links, last - first + 1,
                                count);
}

static void run_loop(program *map, const value *step, void *out, const void **tiles,
                     int64_t count) {
    const void *operands[3] = {NULL};
    for (int i = 0; i < step->operand_count; i++)
        operands[i] = tiles[step->operands[i]];
    if (step->has_zero && step->has_zero(operands[1], count))
        atomic_store(&map->divided_by_zero, true);
    step->loop(out, operands, count);
}

/* Computes the uniform values, or else the others, and notes in `tiles` where each is. */
static void run_tile(program *map, bool uniform, int64_t at, int64_t count, char *buffers,
                     const void **tiles) {
    for (int i = 0; i < map->value_count; i++) {
        const value *next = &map->values[i];
        if (next->uniform != uniform || next->continues)
            continue;
        void *out = i == map->value_count - 1 ? map->out + at * map->out_size
                                              : buffers + next->buffer * map->buffer_bytes;
        if (i < map->input_count) {
            tiles[i] = rx_walk_load(&map->inputs[i], next->loop, at, count, out);
            continue;
        }
        if (map->values[i - 1].continues)
            run_chain(map, i, out, tiles, count);
        else
            run_loop(map, next, out, tiles, count);
        tiles[i] = out;
    }
}

static void run_range(void *argument, int64_t begin, int64_t end, int thread) {
    program *map = argument;
    char *buffers = rx_workspace_of(&map->buffers, thread);
    const void *tiles[MAX_VALUES] = {NULL};
    run_tile(map, true, 0, map->tile, buffers, tiles);
    for (int64_t at = begin; at < end; at += map->tile)
        run_tile(map, false, at, rx_lesser(map->tile, end - at), buffers, tiles);
}

/* Read tile by tile, a large transposed input would use one element of each cache line. */
static bool is_worth_transposing(const rx_tensor *input, const rx_walk *walk) {
    return walk->count >= 16 * (int64_t)MAP_TILE && walk->steps[walk->rank - 1] >= 64 &&
           rx_tensor_is_dense(input);
}

static void add_input(program *map, rx_cpu *cpu, const rx_tensor *input) {
    rx_walk *walk = &map->inputs[map->value_count];
    *walk = rx_walk_of(input);
    if (is_worth_transposing(input, walk)) {
        rx_tensor copy = rx_row_major(cpu, input, input->dtype);
        *walk = rx_walk_of(&copy);
    }
    rx_dtype computed = rx_dtype_computed(input->dtype);
    map->values[map->value_count++] =
        (value){.dtype = computed, .loop = rx_cast_loop(cpu, input->dtype, computed)};
}

/* After how many elements an input repeats itself. */
static int64_t period_of(const rx_walk *input) {
    return input->steps[0] == 0 ? input->count / input->shape[0] : input->count;
}

/* A tile holds whole periods of the inputs that have short ones, such as a value for each channel.
 */
static void choose_tile(program *map, int64_t count) {
    int64_t shared = 1;
    for (int i = 0; i < map->input_count; i++) {
        int64_t period = period_of(&map->inputs[i]);
        if (period <= MAP_TILE && period % shared == 0)
            shared = period;
    }
    map->tile = rx_lesser(count, MAP_TILE - MAP_TILE % shared);
    for (int i = 0; i < map->input_count; i++) {
        int64_t period = period_of(&map->inputs[i]);
        map->values[i].uniform = period < count && shared % period == 0;
    }
}

static int64_t widest_element(const program *map) {
    int64_t widest = 1;
    for (int i = 0; i < map->value_count; i++)
        widest = rx_greater(widest, (int64_t)rx_dtype_size(map->values[i].dtype));
    return widest;
}

void rx_kernel_map(rx_cpu *cpu, const rx_expression *expression, const rx_tensor *inputs,
                   const rx_tensor *out) {
    RX_ASSERT(expression->input_count > 0 && expression->input_count <= RX_MAX_MAP_INPUTS &&
              expression->step_count <= RX_MAX_MAP_STEPS);
    int64_t count = rx_tensor_count(out);
    if (count == 0)
        return;
    /* Not zeroed as a whole: most maps are tiny, and use little of it. */
    program map;
    map.cpu = cpu;
    map.input_count = expression->input_count;
    map.value_count = 0;
    atomic_init(&map.divided_by_zero, false);

    int order[RX_MAX_RANK];
    rx_tensor_axis_order(out, order);
    for (int i = 0; i < expression->input_count; i++) {
        rx_tensor input = rx_tensor_permute(&inputs[i], order);
        add_input(&map, cpu, &input);
    }
    choose_tile(&map, count);
    emit_expression(&map, expression, inputs, out->dtype);
    find_chains(&map);

    map.out = out->data;
    map.out_size = (int64_t)rx_dtype_size(out->dtype);
    map.buffer_bytes = rx_round_up(map.tile * widest_element(&map), 64);
    map.buffers = rx_workspace_new(cpu, assign_buffers(&map), (size_t)map.buffer_bytes);
    int64_t grain = rx_round_up(rx_greater(rx_grain(1), count / 256), map.tile);
    rx_parallel_ranges(cpu, count, grain, run_range, &map);
    if (atomic_load(&map.divided_by_zero))
        rx_throw(RX_CODE_DIVISION_BY_ZERO, "integer division by zero");
}
