/* `regrouped` matches p(x) + q(x) * f(u(x)), for polynomials p, q and u and a scalar function f, as
 * GELU and SiLU are. Exporters order and group the arithmetic in many ways, so the polynomials of
 * the pattern and of the program are both multiplied out, and compared. */
#include <math.h>

#include "ops/toolkit/checks.h"
#include "passes/rules/pattern.h"
#include "passes/toolkit/maps.h"

#define TERMS 4
#define DEEPEST 6
#define DEEPEST_FUNCTION 3
/* Exporters write the constants with six digits or more. */
#define TOLERANCE 1e-5

/* The coefficients of f^i * x^j. */
typedef struct form {
    double of[2][TERMS];
} form;

typedef struct rx_regrouped {
    size_t hole; /* x */
    rx_scalar_op function;
    form argument, whole;
} rx_regrouped;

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

static bool is_arithmetic(rx_scalar_op op) {
    return RX_REGROUPED_STEPS & RX_STEP_BIT(op);
}

/* ---- The pattern ---- */

static form form_of_term(const rx_term *term, rx_regrouped *found);

static double number_of_term(const rx_term *term, rx_regrouped *found) {
    form whole = form_of_term(term, found);
    for (int i = 1; i < 2 * TERMS; i++)
        RX_ASSERT(whole.of[i / TERMS][i % TERMS] == 0);
    return whole.of[0][0];
}

static form constant_form(double number) {
    return (form){.of[0][0] = number};
}

static form product_of(form a, form b) {
    form product = {0};
    RX_ASSERT(multiply(&a, &b, &product));
    return product;
}

static form form_of_step(const rx_term *term, rx_regrouped *found) {
    if (term->step == RX_SCALAR_SQRT)
        return constant_form(sqrt(number_of_term(term->operands[0], found)));
    form a = form_of_term(term->operands[0], found), result = constant_form(1);
    switch (term->step) {
    case RX_SCALAR_ADD: {
        form b = form_of_term(term->operands[1], found);
        RX_ASSERT(add(&a, &b, &result));
        return result;
    }
    case RX_SCALAR_MULTIPLY:
        return product_of(a, form_of_term(term->operands[1], found));
    case RX_SCALAR_DIVIDE:
        return product_of(a, constant_form(1 / number_of_term(term->operands[1], found)));
    case RX_SCALAR_POWER:
        for (int n = (int)number_of_term(term->operands[1], found); n > 0; n--)
            result = product_of(result, a);
        return result;
    default:
        RX_ASSERT(term->count == 1 && found->function == RX_SCALAR_COUNT);
        found->function = term->step;
        found->argument = a;
        return (form){.of[1][0] = 1};
    }
}

static form form_of_term(const rx_term *term, rx_regrouped *found) {
    if (term->kind == RX_TERM_NUMBER)
        return constant_form(term->number);
    if (term->kind == RX_TERM_STEP)
        return form_of_step(term, found);
    RX_ASSERT(term->kind == RX_TERM_HOLE && term->count == 0);
    RX_ASSERT(found->hole == RX_MAX_HOLES || found->hole == term->hole);
    found->hole = term->hole;
    return (form){.of[0][1] = 1};
}

const rx_regrouped *rx_regroup(rx_arena *arena, const rx_term *term) {
    rx_regrouped found = {RX_MAX_HOLES, RX_SCALAR_COUNT};
    form whole = form_of_term(term, &found);
    RX_ASSERT(found.hole != RX_MAX_HOLES && found.function != RX_SCALAR_COUNT);
    found.whole = whole;
    return RX_COPY_ARRAY(arena, rx_regrouped, &found, 1);
}

/* ---- The program ---- */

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
    if (!is_arithmetic(op) || !form_of(operands[0], x, f, depth - 1, &a))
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
        same = fabs(found.of[i / TERMS][i % TERMS] - coefficient) <= TOLERANCE * fabs(coefficient);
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
static rx_node *match_around(const rx_regrouped *wanted, const rx_node *root, const rx_node *f) {
    rx_node *argument = variable_operand(f), *x = argument;
    for (int depth = 0; x && depth < DEEPEST; depth++, x = variable_operand(x))
        if (rx_same_shape(x->type, root->type) && has_form(argument, x, NULL, &wanted->argument) &&
            has_form(root, x, f, &wanted->whole))
            return x;
    return NULL;
}

/* Looks for the function in the arithmetic from `operands` down. */
static rx_node *search(const rx_regrouped *wanted, const rx_node *root, rx_node *const *operands,
                       int depth) {
    rx_node *found = NULL, *inner[3];
    for (int k = 0; !found && k < 2; k++) {
        rx_scalar_op op = rx_single_step(operands[k], inner);
        if (op == wanted->function)
            found = match_around(wanted, root, rx_resolve(operands[k]));
        else if (is_arithmetic(op) && depth < DEEPEST_FUNCTION)
            found = search(wanted, root, inner, depth + 1);
    }
    return found;
}

rx_node *rx_match_regrouped(const rx_regrouped *wanted, const rx_subject *root, size_t *out_hole) {
    *out_hole = wanted->hole;
    bool may_match = is_arithmetic(root->step) && rx_dtype_is(root->node->type->dtype, RX_FLOATS);
    return may_match ? search(wanted, root->node, root->operands, 1) : NULL;
}
