/* RNN, GRU and LSTM. One product projects the inputs of all steps, and a loop does the rest. */
#include "formats/onnx/converters/elementwise.h"
#include "formats/onnx/converters/quantized.h"

enum {
    INPUT_X,
    INPUT_W,
    INPUT_R,
    INPUT_BIAS,
    INPUT_LENGTHS,
    INPUT_STATES,
    INPUT_PEEPHOLES = 7,
    INPUT_W_SCALE,
    INPUT_R_SCALE = 10
};
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { MOST_ACTIVATIONS = 3, MOST_STATES = 2 };

typedef struct gate_function {
    const onnx_activation *activation;
    double parameters[2];
} gate_function;

/* One direction of a layer. */
typedef struct cell {
    const onnx_call *call;
    const struct cell_kind *kind;
    const gate_function *functions;
    const rx_dim *width;
    rx_node *projected;        /* [steps, batch, gates * width], in the order that they are taken */
    rx_node *active;           /* bool[steps, batch, 1], or NULL */
    onnx_quantized recurrence; /* [width, gates * width]; without a scale if it is not quantized */
    rx_node *recurrent_bias;   /* [gates * width] */
    rx_node *peepholes;        /* [3 * width], or NULL */
} cell;

typedef struct cell_kind {
    const char *op_type;
    int gate_count;
    size_t state_count, function_count;
    const char *functions[MOST_ACTIVATIONS];
    /* Replaces `states` by those after the step whose projected input is `x`. */
    void (*step)(rx_builder *b, const cell *c, rx_node *x, rx_node **states);
} cell_kind;

static rx_node *activate(rx_builder *b, const cell *c, int function, rx_node *x) {
    return rx_onnx_activate(b, c->functions[function].activation, x,
                            c->functions[function].parameters);
}

static rx_node *open_gate(rx_builder *b, const cell *c, int function, rx_node *x) {
    if (rx_onnx_has(c->call, "clip")) {
        double clip = rx_onnx_float(c->call, "clip", 0);

        x = rx_formula(b, "min(max(x, -clip), clip)", RX_NAMED(x, clip));
    }
    return activate(b, c, function, x);
}

static rx_node *gate_of(rx_builder *b, const cell *c, rx_node *gates, int index) {
    return rx_onnx_piece(b, gates, gates->type->rank - 1, index, c->width);
}

static rx_node *project(rx_builder *b, rx_node *x, onnx_quantized weight) {
    if (!weight.scale)
        return rx_binary(b, "matmul", x, weight.data);
    return rx_onnx_real_product(b, rx_onnx_quantize_dynamically(b, x), weight);
}

/* What the hidden state adds to `count` gates from `first`. */
static rx_node *recur(rx_builder *b, const cell *c, rx_node *hidden, int first, int count) {
    const rx_dim *start = rx_dim_mul_int(c->width, first), *size = rx_dim_mul_int(c->width, count);
    onnx_quantized weight = c->recurrence;
    weight.data = rx_slice(b, weight.data, 1, start, size, 1);
    rx_node *product = project(b, hidden, weight);
    return rx_binary(b, "add", product, rx_slice(b, c->recurrent_bias, 0, start, size, 1));
}

static void rnn_step(rx_builder *b, const cell *c, rx_node *x, rx_node **states) {
    states[0] = open_gate(b, c, 0, rx_binary(b, "add", recur(b, c, states[0], 0, 1), x));
}

static void gru_step(rx_builder *b, const cell *c, rx_node *x, rx_node **states) {
    enum { UPDATE, RESET, CANDIDATE };
    rx_node *hidden = states[0], *recurred = recur(b, c, hidden, UPDATE, 2), *gates[2];
    for (int i = UPDATE; i <= RESET; i++) {
        rx_node *from_input = gate_of(b, c, x, i);
        gates[i] = open_gate(b, c, 0, rx_binary(b, "add", from_input, gate_of(b, c, recurred, i)));
    }
    rx_node *memory =
        rx_onnx_flag(c->call, "linear_before_reset", false)
            ? rx_binary(b, "multiply", gates[RESET], recur(b, c, hidden, CANDIDATE, 1))
            : recur(b, c, rx_binary(b, "multiply", gates[RESET], hidden), CANDIDATE, 1);
    rx_node *candidate =
        open_gate(b, c, 1, rx_binary(b, "add", gate_of(b, c, x, CANDIDATE), memory));
    rx_node *update = gates[UPDATE];
    states[0] = rx_formula(b, "candidate + update * (hidden - candidate)",
                           RX_NAMED(update, candidate, hidden));
}

static rx_node *lstm_gate(rx_builder *b, const cell *c, rx_node *gates, int index,
                          rx_node *memory) {
    rx_node *sum = gate_of(b, c, gates, index);
    if (c->peepholes) {
        rx_node *peephole = gate_of(b, c, c->peepholes, index);

        sum = rx_formula(b, "sum + peephole * memory", RX_NAMED(sum, peephole, memory));
    }
    return open_gate(b, c, 0, sum);
}

static void lstm_step(rx_builder *b, const cell *c, rx_node *x, rx_node **states) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    rx_node *gates = rx_binary(b, "add", recur(b, c, states[0], INPUT, 4), x);
    rx_node *input = lstm_gate(b, c, gates, INPUT, states[1]);
    rx_node *forget = rx_onnx_flag(c->call, "input_forget", false)
                          ? rx_formula(b, "1 - input", RX_NAMED(input))
                          : lstm_gate(b, c, gates, FORGET, states[1]);
    rx_node *candidate = open_gate(b, c, 1, gate_of(b, c, gates, CANDIDATE));
    rx_node *previous = states[1];
    states[1] = rx_formula(b, "forget * previous + input * candidate",
                           RX_NAMED(forget, previous, input, candidate));
    rx_node *output = lstm_gate(b, c, gates, OUTPUT, states[1]);
    states[0] = rx_binary(b, "multiply", output, activate(b, c, 2, states[1]));
}

static const cell_kind kinds[] = {
    {"RNN", 1, 1, 1, {"Tanh"}, rnn_step},
    {"GRU", 3, 1, 2, {"Sigmoid", "Tanh"}, gru_step},
    {"LSTM", 4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}, lstm_step},
};

/* Past the end of its sequence, an item of the batch keeps its states and gives zeros. */
static rx_node *build_step(rx_builder *b, void *argument, rx_nodes params) {
    const cell *c = argument;
    size_t count = c->kind->state_count;
    rx_node *results[MOST_STATES + 1] = {params.items[1], params.items[count]};
    c->kind->step(b, c, rx_onnx_take(b, c->projected, params.items[0], 0), results);
    results[count] = results[0];
    if (c->active) {
        rx_node *active = rx_onnx_take(b, c->active, params.items[0], 0);
        rx_node *zero = rx_scalar(b, c->projected->type->dtype, 0);
        for (size_t i = 0; i <= count; i++)
            results[i] = rx_where(b, active, results[i], i < count ? params.items[i + 1] : zero);
    }
    return rx_onnx_go_on(b, (rx_nodes){results, count + 1});
}

/* The lists of alphas and betas hold values only for the functions that take them. */
static void read_functions(const onnx_call *call, const cell_kind *kind, size_t count,
                           gate_function *out) {
    const onnx_attribute *attribute = rx_onnx_attribute(call, "activations");
    const rx_attr *names = attribute && attribute->value.count > 0 ? &attribute->value : NULL;
    if (names && (names->kind != RX_ATTR_LIST || names->count < count))
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `activations` must be a list of %zu names", count);
    onnx_floats given[2] = {rx_onnx_floats(call, "activation_alpha"),
                            rx_onnx_floats(call, "activation_beta")};
    size_t used[2] = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = kind->functions[i % kind->function_count];
        if (names)
            name = names->items[i].kind == RX_ATTR_STRING ? names->items[i].string : "";
        const onnx_activation *activation = rx_onnx_find_activation(name);
        if (!activation)
            rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "there is no activation \"%s\"",
                    name);
        out[i] = (gate_function){activation, {activation->defaults[0], activation->defaults[1]}};
        for (size_t j = 0; j < 2; j++) {
            if (activation->parameters[j] && used[j] < given[j].count)
                out[i].parameters[j] = given[j].items[used[j]++];
        }
    }
}

/* An operand, widened and with these extents; zeros if it is left out. */
static rx_node *operand(const onnx_call *call, size_t index, int rank, const rx_dim *const *shape) {
    rx_builder *b = call->b;
    if (!rx_onnx_optional(call, index))
        return rx_full(b, rx_dtype_computed(rx_onnx_input(call, INPUT_X)->type->dtype), 0, rank,
                       shape);
    rx_node *given = rx_onnx_ranked(call, index, rank, rank);
    for (int axis = 0; axis < rank; axis++)
        rx_check_extent(b, given, axis, shape[axis], NULL);
    return rx_reshape(b, rx_widen(b, given), rank, shape);
}

typedef struct layer {
    cell shared; /* what both directions have in common */
    bool batch_first;
    const rx_dim *directions;
    rx_node *has_steps; /* bool[batch, 1], or NULL */
    rx_node *x, *biases, *peepholes, *states[MOST_STATES];
} layer;

static layer read_layer(rx_builder *b, const onnx_call *call, const cell_kind *kind, int count) {
    layer l = {{call, kind}, rx_onnx_flag(call, "layout", false)};
    l.x = rx_move_axis(b, rx_widen(b, rx_onnx_ranked(call, INPUT_X, 3, 3)), l.batch_first, 0);
    const rx_dim *directions = rx_int(b, count), *batch = l.x->type->shape[1];
    const rx_dim *width = rx_onnx_has(call, "hidden_size")
                              ? rx_int(b, rx_onnx_positive(call, "hidden_size", 0))
                              : rx_onnx_ranked(call, INPUT_R, 3, 3)->type->shape[2];
    const rx_dim *gates = rx_dim_mul_int(width, kind->gate_count);
    l.shared.width = width;
    l.directions = directions;
    l.biases = operand(call, INPUT_BIAS, 2, ONNX_DIMS(directions, rx_dim_mul_int(gates, 2)));
    if (rx_onnx_optional(call, INPUT_PEEPHOLES))
        l.peepholes =
            operand(call, INPUT_PEEPHOLES, 2, ONNX_DIMS(directions, rx_dim_mul_int(width, 3)));
    for (size_t i = 0; i < kind->state_count; i++)
        l.states[i] = operand(call, INPUT_STATES + i, 3,
                              l.batch_first ? ONNX_DIMS(batch, directions, width)
                                            : ONNX_DIMS(directions, batch, width));
    if (rx_onnx_optional(call, INPUT_LENGTHS)) {
        rx_node *lengths = rx_cast(b, rx_onnx_ranked(call, INPUT_LENGTHS, 1, 1), RX_INT64);
        rx_check_extent(b, lengths, 0, batch, "the size of the batch");
        rx_node *steps = rx_onnx_positions(b, RX_INT64, l.x->type->shape[0], 0, 3);
        lengths = ONNX_RESHAPE(b, lengths, batch, rx_int(b, 1));
        l.shared.active = rx_binary(b, "less", steps, lengths);
        l.has_steps = rx_binary_scalar(b, "greater", lengths, 0);
    }
    return l;
}

/* One direction's [depth, gates * width] of the input W or R. Quantized ones are stored that way.
 */
static onnx_quantized weight_of(rx_builder *b, const layer *l, size_t index, const rx_dim *depth,
                                int direction) {
    const onnx_call *call = l->shared.call;
    const rx_dim *gates = rx_dim_mul_int(l->shared.width, l->shared.kind->gate_count);
    rx_onnx_input(call, index);
    if (call->inputs.count <= INPUT_W_SCALE) {
        rx_node *all = operand(call, index, 3, ONNX_DIMS(l->directions, gates, depth));
        return (onnx_quantized){rx_transposed(b, rx_onnx_select(b, all, 0, direction))};
    }
    size_t scale = index == INPUT_W ? INPUT_W_SCALE : INPUT_R_SCALE;
    onnx_quantized weight = {rx_onnx_select(
        b, operand(call, index, 3, ONNX_DIMS(l->directions, depth, gates)), 0, direction)};
    weight.scale = rx_onnx_select(b, rx_onnx_ranked(call, scale, 1, 2), 0, direction);
    weight.zero = rx_onnx_select(b, rx_onnx_ranked(call, scale + 1, 1, 2), 0, direction);
    return weight;
}

/* Fills `out` with the outputs of all steps, then the last states. */
static void run_direction(rx_builder *b, const layer *l, int direction, bool backwards,
                          const gate_function *functions, rx_node **out) {
    cell c = l->shared;
    size_t count = c.kind->state_count;
    const rx_dim *gates = rx_dim_mul_int(c.width, c.kind->gate_count);
    rx_node *bias = rx_onnx_select(b, l->biases, 0, direction), *states[MOST_STATES];

    c.functions = functions;
    c.projected = project(b, l->x, weight_of(b, l, INPUT_W, l->x->type->shape[2], direction));
    c.projected = rx_binary(b, "add", c.projected, rx_onnx_piece(b, bias, 0, 0, gates));
    c.recurrence = weight_of(b, l, INPUT_R, c.width, direction);
    c.recurrent_bias = rx_onnx_piece(b, bias, 0, 1, gates);
    c.peepholes = l->peepholes ? rx_onnx_select(b, l->peepholes, 0, direction) : NULL;
    if (backwards) {
        c.projected = rx_onnx_reverse(b, c.projected, 0);
        c.active = c.active ? rx_onnx_reverse(b, c.active, 0) : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        states[i] = rx_onnx_select(b, l->states[i], l->batch_first, direction);
        /* As in ONNX Runtime, a sequence of length 0 ends in zeros, whatever it started with. */
        if (l->has_steps)
            states[i] =
                rx_where(b, l->has_steps, states[i], rx_scalar(b, states[i]->type->dtype, 0));
    }
    rx_nodes results =
        rx_onnx_repeat(b, l->x->type->shape[0], (rx_nodes){states, count}, build_step, &c);
    out[0] = backwards ? rx_onnx_reverse(b, results.items[count], 0) : results.items[count];
    for (size_t i = 0; i < count; i++)
        out[i + 1] = results.items[i];
}

static rx_node *convert_recurrent(rx_builder *b, onnx_call *call) {
    const cell_kind *kind = kinds;
    while (!rx_onnx_is_variant(call, kind->op_type))
        kind++;
    int order = rx_onnx_choice(call, "direction", "forward|reverse|bidirectional");
    ONNX_IGNORE(call, "output_sequence"); /* before opset 7, whether output 0 may be left out */
    int count = order == BIDIRECTIONAL ? 2 : 1;
    gate_function functions[2 * MOST_ACTIVATIONS];
    read_functions(call, kind, (size_t)count * kind->function_count, functions);
    layer l = read_layer(b, call, kind, count);
    rx_node *results[2][MOST_STATES + 1] = {0};
    for (int i = 0; i < count; i++)
        run_direction(b, &l, i, order == REVERSE || i == 1,
                      functions + (size_t)i * kind->function_count, results[i]);
    for (size_t i = 0; i <= kind->state_count; i++) {
        rx_node *both[] = {results[0][i], results[1][i]};
        rx_node *y = rx_onnx_stack(b, (rx_nodes){both, (size_t)count}, i == 0 ? 1 : 0);
        if (l.batch_first)
            y = rx_move_axis(b, y, y->type->rank - 2, 0);
        rx_onnx_set_output(call, i, rx_cast(b, y, rx_onnx_input(call, INPUT_X)->type->dtype));
    }
    return call->outputs[0];
}

static const onnx_converter converters[] = {
    {"GRU", 3, 6, convert_recurrent, "GRU"},
    {"LSTM", 3, 8, convert_recurrent, "LSTM"},
    {"RNN", 3, 6, convert_recurrent, "RNN"},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"DynamicQuantizeLSTM", 12, 12, convert_recurrent, "LSTM"},
    {0},
};

const onnx_family rx_onnx_recurrent = {converters, microsoft_converters};
