#include "passes/checking/cost.h"

#include "dim/terms.h"
#include "ir/forms.h"
#include "ir/match.h"

/* Past this many candidates for the peak, two are merged into a bound on both. */
#define MOST_PEAKS 6

typedef struct estimator {
    rx_module *module;
    const rx_dim *zero;
    int64_t parameters;
    bool partial;
    int depth;
    rx_table functions; /* by address, to their `spending`; all zeros while it is being counted */
    rx_table sizes;     /* of tensor types */
    /* By node id. */
    const rx_node **owners; /* whose memory it is */
    const rx_node **last_users;
    bool *has_last_user; /* which may be NULL, for the result of a block */
} estimator;

typedef struct spending {
    const rx_dim *flops;
    const rx_dim *peaks[MOST_PEAKS];
    size_t peak_count;
} spending;

static bool divides(const rx_dim *small, const rx_dim *large) {
    size_t matched = 0;
    for (size_t i = 0; i < rx_factor_count(large) && matched < rx_factor_count(small); i++)
        matched += rx_factor_at(large, i) == rx_factor_at(small, matched);
    return matched == rx_factor_count(small);
}

/* Whether a >= b for symbols of at least 1: each negative term is paid for by multiples of it. */
static bool covers(const rx_dim *a, const rx_dim *b) {
    rx_term terms[RX_MAX_TERMS + 1];
    size_t count = rx_terms_of_difference(a, b, terms);
    terms[count++] =
        (rx_term){rx_checked_add(rx_constant_term(a), rx_checked_mul(rx_constant_term(b), -1)),
                  rx_dim_int(a->table, 1)};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < count && terms[i].coefficient < 0; k++) {
            if (terms[k].coefficient <= 0 || !divides(terms[i].monomial, terms[k].monomial))
                continue;
            int64_t left = terms[k].coefficient + terms[i].coefficient;
            terms[k].coefficient = left > 0 ? left : 0;
            terms[i].coefficient = left > 0 ? 0 : left;
        }
        if (terms[i].coefficient < 0)
            return false;
    }
    return true;
}

/* The larger coefficient of each term. */
static const rx_dim *bound_on_both(const rx_dim *a, const rx_dim *b) {
    const rx_dim *excess = rx_dim_sub(b, a);
    for (size_t i = 0; i < rx_term_count(excess); i++)
        if (rx_term_at(excess, i).coefficient > 0)
            a = rx_dim_add(a, rx_dim_mul_int(rx_term_at(excess, i).monomial,
                                             rx_term_at(excess, i).coefficient));
    return rx_dim_add_int(a, rx_constant_term(excess) > 0 ? rx_constant_term(excess) : 0);
}

static void note_peak(spending *spent, const rx_dim *bytes) {
    for (size_t i = 0; i < spent->peak_count; i++)
        if (spent->peaks[i] == bytes || covers(spent->peaks[i], bytes))
            return;
    size_t kept = 0;
    for (size_t i = 0; i < spent->peak_count; i++)
        if (!covers(bytes, spent->peaks[i]))
            spent->peaks[kept++] = spent->peaks[i];
    if (kept == MOST_PEAKS)
        bytes = bound_on_both(spent->peaks[--kept], bytes);
    spent->peaks[kept] = bytes;
    spent->peak_count = kept + 1;
}

typedef struct tensor_size {
    const rx_dim *count, *bytes;
} tensor_size;

/* A model has a few shapes, which recur in every layer. */
static const tensor_size *size_of(estimator *e, const rx_type *type) {
    uint64_t hash = rx_hash_form(type);
    tensor_size *size = rx_table_find(&e->sizes, type, hash, rx_same_form);
    if (!size) {
        size = RX_NEW(e->module->arena, tensor_size);
        size->count = rx_type_count(&e->module->dims, type);
        size->bytes = rx_dim_mul_int(size->count, (int64_t)rx_dtype_size(type->dtype));
        rx_table_put(&e->sizes, e->module->arena, (rx_table_entry){type, size, hash}, rx_same_form);
    }
    return size;
}

static const rx_dim *count_of(estimator *e, const rx_type *type, bool in_bytes) {
    const rx_dim *total = e->zero;
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        total = rx_dim_add(total, count_of(e, type->fields[i], in_bytes));
    if (type->kind != RX_TYPE_TENSOR)
        return total;
    e->partial |= !rx_type_is_closed(type);
    /* A tensor whose values inference follows is a shape, which compiling does away with. */
    if (!rx_type_is_closed(type) || type->values)
        return total;
    const tensor_size *size = size_of(e, type);
    return in_bytes ? size->bytes : size->count;
}

static const rx_dim *flops_of(estimator *e, const rx_node *call) {
    if ((call->op->flags & (RX_OP_VIEW | RX_OP_MOVES)) || call->arg_count == 0)
        return e->zero;
    const rx_dim *results = count_of(e, call->type, false);
    if (call->op->cost && !rx_call_is_open(call))
        return call->op->cost(results, call);
    const rx_dim *operands = count_of(e, call->args[0]->type, false);
    return operands != results && covers(operands, results) ? operands : results;
}

static bool only_renames(const rx_node *node) {
    return node->kind == RX_NODE_ALIAS || node->kind == RX_NODE_GET ||
           node->kind == RX_NODE_MATCH_CAST ||
           (node->kind == RX_NODE_OP && (node->op->flags & RX_OP_VIEW));
}

static bool is_weight(const rx_node *node) {
    const rx_type *type = node->type;
    return node->kind == RX_NODE_CONST && rx_static_count(type) > 1 && !type->values &&
           (rx_dtype_is(type->dtype, RX_FLOATS) ||
            (type->dtype != RX_BOOL && rx_dtype_bits(type->dtype) <= 8));
}

/* Makes `user` the last user of the memory that `node` refers to, unless a later one is known. */
static void use(const estimator *e, const rx_node *node, const rx_node *user) {
    const rx_node *owner = e->owners[node->id];
    if (!owner || e->has_last_user[owner->id])
        return;
    e->has_last_user[owner->id] = true;
    e->last_users[owner->id] = user;
    for (size_t i = 0; owner->kind == RX_NODE_TUPLE && i < owner->arg_count; i++)
        use(e, owner->args[i], user);
}

/* Within a block of `user`, uses count as those of `user` itself. */
typedef struct inner_uses {
    const estimator *e;
    const rx_node *user;
} inner_uses;

static void note_inner_uses(void *argument, rx_node *node) {
    const inner_uses *inner = argument;
    for (size_t i = 0; i < node->arg_count; i++)
        use(inner->e, node->args[i], inner->user);
}

static void find_lifetimes(const estimator *e, const rx_block *block) {
    for (size_t i = 0; i < block->params.count; i++)
        e->owners[block->params.items[i]->id] = block->params.items[i];
    for (size_t i = 0; i < block->nodes.count; i++) {
        rx_node *node = block->nodes.items[i];
        e->owners[node->id] = only_renames(node) ? e->owners[node->args[0]->id] : node;
        e->last_users[node->id] = node;
    }
    /* Going backwards, each field of a tuple is visited once, however often the tuple is used. */
    use(e, block->result, NULL);
    for (size_t i = block->nodes.count; i-- > 0;) {
        rx_node *node = block->nodes.items[i];
        note_inner_uses(&(inner_uses){e, node}, node);
        for (size_t k = 0; k < rx_block_count(node); k++)
            rx_walk_block(node->blocks[k], note_inner_uses, &(inner_uses){e, node});
    }
}

static const rx_dim *bytes_made_by(estimator *e, const rx_node *node) {
    bool makes = !only_renames(node) && node->kind != RX_NODE_CONST && node->kind != RX_NODE_TUPLE;
    return makes ? count_of(e, node->type, true) : e->zero;
}

static spending spend_on_block(estimator *e, const rx_block *block, bool with_params);

static const rx_dim *solution_or_self(const void *match, const rx_dim *symbol) {
    const rx_dim *value = rx_table_get_address(&((const rx_match *)match)->solved, symbol);
    return value ? value : symbol;
}

static spending spend_on_call(estimator *e, const rx_node *call) {
    const rx_node *callee = rx_resolve(call->args[0]);
    const rx_function *function = callee->kind == RX_NODE_GLOBAL ? callee->function : NULL;
    spending *known = function ? rx_table_get_address(&e->functions, function) : NULL;
    if (function && function->body.result && !known && e->depth < RX_MAX_NESTING) {
        known = RX_NEW(e->module->arena, spending);
        rx_table_set_address(&e->functions, e->module->arena, function, known);
        *known = spend_on_block(e, &function->body, false);
    }
    if (!known || !known->flops) {
        e->partial = true;
        return (spending){e->zero};
    }
    rx_match match = {.b = &(rx_builder){.arena = e->module->arena}, .of_callee = true};
    for (size_t i = 1; i < call->arg_count; i++)
        rx_match_solve(&match, call->args[i]->type, function->type->fields[i - 1]);
    spending spent = {rx_dim_substitute(known->flops, solution_or_self, &match),
                      .peak_count = known->peak_count};
    for (size_t i = 0; i < known->peak_count; i++)
        spent.peaks[i] = rx_dim_substitute(known->peaks[i], solution_or_self, &match);
    return spent;
}

/* What happens inside a node: the costlier branch, every iteration, or the callee. */
static spending spend_inside(estimator *e, const rx_node *node) {
    if (node->kind == RX_NODE_CALL)
        return spend_on_call(e, node);
    if (rx_block_count(node) == 0)
        return (spending){node->kind == RX_NODE_OP ? flops_of(e, node) : e->zero};
    spending spent = spend_on_block(e, node->blocks[0], true);
    if (node->kind == RX_NODE_IF) {
        spending other = spend_on_block(e, node->blocks[1], true);
        spent.flops = rx_dim_max(spent.flops, other.flops);
        for (size_t i = 0; i < other.peak_count; i++)
            note_peak(&spent, other.peaks[i]);
    } else if (node->args[0]->type->values) {
        spent.flops = rx_dim_mul(spent.flops, node->args[0]->type->values[0]);
    } else {
        e->partial = true;
    }
    return spent;
}

/* By the node that uses them last, the bytes that die there. */
static void note_death(estimator *e, rx_table *deaths, const rx_node *node, const rx_dim *bytes) {
    const rx_node *last = e->last_users[node->id];
    if (!last || bytes == e->zero)
        return;
    const rx_dim *earlier = rx_table_get_address(deaths, last);
    rx_table_set_address(deaths, e->module->arena, last,
                         earlier ? rx_dim_add(earlier, bytes) : bytes);
}

typedef struct counted_part {
    const rx_dim *part;
    int64_t count;
} counted_part;

/* A sum of many parts, few of which differ. Adding one by one would intern each partial sum. */
typedef struct tally {
    rx_table by_part;
    RX_VECTOR(counted_part *) parts;
} tally;

static void add_to_tally(estimator *e, tally *sum, const rx_dim *part) {
    if (part == e->zero)
        return;
    counted_part *counted = rx_table_get_address(&sum->by_part, part);
    if (!counted) {
        counted = RX_NEW(e->module->arena, counted_part);
        counted->part = part;
        rx_table_set_address(&sum->by_part, e->module->arena, part, counted);
        RX_PUSH(e->module->arena, &sum->parts, counted);
    }
    counted->count++;
}

static const rx_dim *total_of(const estimator *e, const tally *sum) {
    const rx_dim *total = e->zero;
    for (size_t i = 0; i < sum->parts.count; i++)
        total = rx_dim_add_times(total, sum->parts.items[i]->count, sum->parts.items[i]->part);
    return total;
}

static spending spend_on_block(estimator *e, const rx_block *block, bool with_params) {
    e->depth++;
    find_lifetimes(e, block);
    spending spent = {e->zero};
    rx_table deaths = {0}, noted = {0};
    tally flops = {0};
    const rx_dim *live = e->zero;
    const rx_dim **made = RX_NEW_ARRAY(e->module->arena, const rx_dim *, block->nodes.count);
    for (size_t i = 0; with_params && i < block->params.count; i++) {
        const rx_dim *bytes = bytes_made_by(e, block->params.items[i]);
        live = rx_dim_add(live, bytes);
        note_death(e, &deaths, block->params.items[i], bytes);
    }
    for (size_t i = 0; i < block->nodes.count; i++) {
        made[i] = bytes_made_by(e, block->nodes.items[i]);
        note_death(e, &deaths, block->nodes.items[i], made[i]);
    }
    note_peak(&spent, live);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (is_weight(node))
            e->parameters = rx_checked_add(e->parameters, rx_static_count(node->type));
        spending inside = spend_inside(e, node);
        add_to_tally(e, &flops, inside.flops);
        for (size_t k = 0; k < inside.peak_count; k++)
            note_peak(&spent, rx_dim_add(live, inside.peaks[k]));
        const rx_dim *dying = rx_table_get_address(&deaths, node);
        const rx_dim *highest = made[i] == e->zero ? live : rx_dim_add(live, made[i]);
        if (made[i] != e->zero && !rx_table_get_address(&noted, highest)) {
            rx_table_set_address(&noted, e->module->arena, highest, highest);
            note_peak(&spent, highest);
        }
        if (dying != made[i])
            live = dying ? rx_dim_sub(highest, dying) : highest;
    }
    spent.flops = total_of(e, &flops);
    e->depth--;
    return spent;
}

typedef struct estimate {
    rx_module *module;
    const rx_function *function;
    rx_cost *cost;
} estimate;

static void estimate_function(void *argument) {
    const estimate *asked = argument;
    rx_module *module = asked->module;
    const rx_dim *zero = rx_dim_int(&module->dims, 0), *peak = zero;
    estimator e = {module, zero};
    e.owners = RX_NEW_ARRAY(module->arena, const rx_node *, module->node_count);
    e.has_last_user = RX_NEW_ARRAY(module->arena, bool, module->node_count);
    e.last_users = RX_NEW_ARRAY(module->arena, const rx_node *, module->node_count);
    rx_table_set_address(&e.functions, module->arena, asked->function,
                         RX_NEW(module->arena, spending));
    spending spent = spend_on_block(&e, &asked->function->body, true);
    for (size_t i = 0; i < spent.peak_count; i++)
        peak = i ? rx_dim_max(peak, spent.peaks[i]) : spent.peaks[i];
    *asked->cost = (rx_cost){rx_dim_int(&module->dims, e.parameters), spent.flops, peak, e.partial};
}

bool rx_estimate_cost(rx_module *module, const rx_function *function, rx_cost *out) {
    return rx_try(estimate_function, &(estimate){module, function, out});
}
