/* GELU and SiLU are all p(x) + q(x) * f(u(x)), for polynomials p, q and u. Exporters order and
 * group the arithmetic in many ways, so the polynomials are worked out and compared. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/optimizing/patterns.h"

#define TERMS 4
#define DEEPEST 6
/* Exporters write the constants with six digits or more. */
#define TOLERANCE 1e-5

/* The coefficients of f^i * x^j. */
typedef struct form {
    double of[2][TERMS];
} form;

static const struct {
    rx_scalar_op function;
    form argument, whole;
    const char *expression;
} activations[] = {
    {RX_SCALAR_ERF, {{{0, M_SQRT1_2}}}, {{{0, 0.5}, {0, 0.5}}}, "gelu(x0)"},
    {RX_SCALAR_TANH,
     {{{0, 0.7978845608, 0, 0.0356774081}}},
     {{{0, 0.5}, {0, 0.5}}},
     "gelu_tanh(x0)"},
    {RX_SCALAR_SIGMOID, {{{0, 1}}}, {{{0}, {0, 1}}}, "silu(x0)"},
};

static bool multiply(const form *a, const form *b, form *out) {
    for (int i = 0; i < 2 * TERMS; i++) {
        for (int k = 0; k < 2 * TERMS; k++) {
            double product = a->of[i / TERMS][i % TERMS] * b->of[k / TERMS][k % TERMS];
            int f_power = i / TERMS + k / TERMS, x_power = i % TERMS + k % TERMS;
            if (product != 0 && (f_power > 1 || x_power >= TERMS))
                return false;
            if (product != 0)
                out->of[f_power][x_power] += product;
        }
    }
    return true;
}

/* Terms that cancel on paper do not in floats: (x + c) - c is how programs round. */
static bool add(const form *a, const form *b, form *out) {
    for (int i = 0; i < 2 * TERMS; i++) {
        double first = a->of[i / TERMS][i % TERMS], second = b->of[i / TERMS][i % TERMS];
        if (first * second < 0)
            return false;
        out->of[i / TERMS][i % TERMS] = first + second;
    }
    return true;
}

static bool form_of(const rx_node *node, const rx_node *x, const rx_node *f, int depth, form *out) {
    *out = (form){0};
    if (rx_resolve(node) == x || rx_resolve(node) == f) {
        *(rx_resolve(node) == x ? &out->of[0][1] : &out->of[1][0]) = 1;
        return true;
    }
    if (rx_constant_number(node, &out->of[0][0]))
        return out->of[0][0] == 0 || rx_is_moderate_factor(out->of[0][0]);
    rx_node *operands[3];
    rx_scalar_op op = depth > 0 ? rx_single_step(node, operands) : RX_SCALAR_COUNT;
    form a, b = {0};
    if ((op != RX_SCALAR_ADD && op != RX_SCALAR_MULTIPLY && op != RX_SCALAR_DIVIDE) ||
        !form_of(operands[0], x, f, depth - 1, &a))
        return false;
    if (op == RX_SCALAR_DIVIDE) {
        double divisor;
        if (!rx_constant_number(operands[1], &divisor) || !rx_is_moderate_factor(divisor))
            return false;
        b.of[0][0] = 1 / divisor;
    } else if (!form_of(operands[1], x, f, depth - 1, &b)) {
        return false;
    }
    return op == RX_SCALAR_ADD ? add(&a, &b, out) : multiply(&a, &b, out);
}

static bool has_form(const rx_node *node, const rx_node *x, const rx_node *f, const form *wanted) {
    form found;
    bool same = form_of(node, x, f, DEEPEST, &found);
    for (int i = 0; same && i < 2 * TERMS; i++) {
        double coefficient = wanted->of[i / TERMS][i % TERMS];
        same = fabs(found.of[i / TERMS][i % TERMS] - coefficient) <= TOLERANCE * coefficient;
    }
    return same;
}

/* The first operand of a single step that is not a constant, or NULL. */
static rx_node *variable_operand(const rx_node *node) {
    rx_node *operands[3];
    rx_scalar_op op = rx_single_step(node, operands);
    double constant;
    for (int k = 0; op != RX_SCALAR_COUNT && k < rx_scalar_infos[op].operand_count; k++)
        if (!rx_constant_number(operands[k], &constant))
            return rx_resolve(operands[k]);
    return NULL;
}

/* Tries each node on the way down from the function's argument as x. */
static rx_node *match_around(rx_builder *b, const rx_node *root, const rx_node *f, size_t which) {
    rx_node *argument = variable_operand(f), *x = argument;
    for (int depth = 0; x && depth < DEEPEST; depth++, x = variable_operand(x))
        if (rx_same_shape(x->type, root->type) &&
            has_form(argument, x, NULL, &activations[which].argument) &&
            has_form(root, x, f, &activations[which].whole))
            return rx_map(b, activations[which].expression, RX_ARGS(x));
    return NULL;
}

static rx_node *search(rx_builder *b, const rx_node *root, const rx_node *node, int depth) {
    rx_node *operands[3], *found = NULL;
    rx_scalar_op op = rx_single_step(node, operands);
    for (size_t i = 0; i < RX_COUNT_OF(activations); i++)
        if (op == activations[i].function && node != root)
            return match_around(b, root, rx_resolve(node), i);
    bool arithmetic = op == RX_SCALAR_ADD || op == RX_SCALAR_MULTIPLY || op == RX_SCALAR_DIVIDE;
    for (int k = 0; arithmetic && depth > 0 && !found && k < 2; k++)
        found = search(b, root, operands[k], depth - 1);
    return found;
}

rx_node *rx_recognize_activation(rx_builder *b, const rx_node *node) {
    return search(b, node, node, 3);
}
