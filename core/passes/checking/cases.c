/* Case analysis. Each case is a copy of the function, in which the conditions on which ranks depend
 * are decided one way. A case that cannot be inferred becomes the requirement that it does not
 * arise. */
#include <string.h>

#include "passes/checking/requirements.h"
#include "passes/toolkit/copy.h"

#define MOST_CASES 16
#define MOST_COPIED_NODES 100000

typedef struct one_case {
    struct analysis *analysis;
    const rx_cond *condition;
    rx_supposition supposition;
    rx_builder b;
    rx_copier copier;
    const rx_node *reached;     /* the node of the original that is being copied */
    const rx_diagnostic *error; /* NULL if the copy is whole */
    const rx_obligations *obligations;
} one_case;

typedef struct analysis {
    rx_judgement *judgement;
    rx_module *module;
    rx_function *function;
    RX_VECTOR(one_case *) cases;
    size_t whole_count;
} analysis;

static void add_case(analysis *a, const rx_cond *condition) {
    one_case *added = RX_NEW(a->module->arena, one_case);
    *added = (one_case){a, condition};
    RX_PUSH(a->module->arena, &a->cases, added);
}

/* Goes on with the condition false, and leaves the other side for a later case. */
static const rx_cond *decide(void *argument, const rx_cond *condition) {
    one_case *own = argument;
    analysis *a = own->analysis;
    if (!rx_is_of_params(a->judgement, condition))
        return condition;
    if (rx_implies(a->judgement, own->condition, condition))
        return rx_dim_int(condition->table, 1);
    if (!rx_implies(a->judgement, own->condition, rx_cond_not(condition))) {
        if (a->cases.count == MOST_CASES)
            return condition;
        add_case(a, rx_cond_and(own->condition, condition));
        own->condition = rx_cond_and(own->condition, rx_cond_not(condition));
    }
    return rx_dim_int(condition->table, 0);
}

static void copy_function(void *argument) {
    one_case *own = argument;
    const rx_function *original = own->analysis->function;
    rx_copy_params(&own->copier, original);
    rx_end_params(&own->b, NULL);
    for (size_t i = 0; i < original->body.nodes.count; i++)
        rx_copy_node(&own->copier, own->reached = original->body.nodes.items[i]);
    rx_end_function(&own->b, rx_copy_of(&own->copier, original->body.result));
}

/* False if it failed for a reason that says nothing of the case. */
static bool infer_case(analysis *a, one_case *own) {
    own->supposition = (rx_supposition){decide, own};
    own->b = rx_builder_aside(a->module, a->function);
    own->b.function->pure = a->function->pure;
    own->b.supposition = &own->supposition;
    own->copier = (rx_copier){&own->b};
    if (rx_try(copy_function, own)) {
        a->whole_count++;
        return true;
    }
    const rx_diagnostics *reports = own->b.diagnostics;
    for (size_t i = 0; !own->error && i < reports->list.count; i++)
        if (reports->list.items[i]->severity == RX_ERROR)
            own->error = reports->list.items[i];
    return own->error && own->reached && own->error->code != RX_CODE_LIMIT_EXCEEDED;
}

/* The copies join the module for as long as this takes, since they call its functions. */
static void gather_cases(analysis *a) {
    rx_module *module = a->module;
    size_t first = module->functions.count;
    for (size_t i = 0; i < a->cases.count; i++)
        if (!a->cases.items[i]->error)
            RX_PUSH(module->arena, &module->functions, a->cases.items[i]->b.function);
    const rx_obligations *next = rx_gather_obligations(module) + first;
    for (size_t i = 0; i < a->cases.count; i++)
        if (!a->cases.items[i]->error)
            a->cases.items[i]->obligations = next++;
}

static const char *said_of_case(const one_case *own, const char *message) {
    if (rx_cond_is_true(own->condition))
        return message;
    return rx_format(own->b.arena, "where %s, %s", rx_dim_string(own->condition), message);
}

/* A branch or a loop in which the error lies may never be entered. */
static rx_obligation exclusion_of(const one_case *own) {
    rx_code code = own->copier.open_blocks > 0 ? RX_CODE_UNCHECKED : own->error->code;
    rx_check check = {rx_cond_not(own->condition), code, said_of_case(own, own->error->message)};
    return (rx_obligation){check, rx_dim_int(own->b.dims, 1), own->reached->origin, true};
}

static const rx_cond *whole_of(const rx_obligation *obligation) {
    return rx_cond_or(rx_cond_not(obligation->path), obligation->check.condition);
}

/* By its condition, the number of cases that have an obligation. */
static rx_table count_obligations(const analysis *a) {
    rx_table counts = {0};
    for (size_t i = 0; i < a->cases.count; i++) {
        const rx_obligations *own = a->cases.items[i]->obligations;
        for (size_t k = 0; own && k < own->list.count; k++) {
            if (own->list.items[k].check.code == RX_CODE_UNCHECKED)
                continue;
            const rx_cond *whole = whole_of(&own->list.items[k]);
            if (!rx_table_get_address(&counts, whole))
                rx_table_set_address(&counts, a->module->arena, whole,
                                     RX_NEW(a->module->arena, size_t));
            ++*(size_t *)rx_table_get_address(&counts, whole);
        }
    }
    return counts;
}

/* What every case that can run needs is stated as it is, and the rest with its case. */
static void add_obligations(const one_case *own, const rx_table *counts, rx_obligations *merged) {
    merged->incomplete |= own->obligations->incomplete;
    for (size_t i = 0; i < own->obligations->list.count; i++) {
        rx_obligation obligation = own->obligations->list.items[i];
        const size_t *count = rx_table_get_address(counts, whole_of(&obligation));
        if (obligation.check.code == RX_CODE_UNCHECKED || *count < own->analysis->whole_count) {
            obligation.check.condition =
                rx_cond_or(rx_cond_not(own->condition), obligation.check.condition);
            obligation.check.message = said_of_case(own, obligation.check.message);
        }
        RX_PUSH(own->b.arena, &merged->list, obligation);
    }
}

static const rx_obligations *merge_cases(const analysis *a) {
    rx_obligations *merged =
        RX_COPY_ARRAY(a->module->arena, rx_obligations, a->judgement->obligations, 1);
    memset(&merged->list, 0, sizeof merged->list);
    for (size_t i = 0; i < a->cases.count; i++)
        if (a->cases.items[i]->error)
            RX_PUSH(a->module->arena, &merged->list, exclusion_of(a->cases.items[i]));
    rx_table counts = count_obligations(a);
    for (size_t i = 0; i < a->cases.count; i++)
        if (!a->cases.items[i]->error)
            add_obligations(a->cases.items[i], &counts, merged);
    return merged;
}

/* States a claim that had no rank to speak of, case by case. */
static void restate_claim(const analysis *a, rx_claim *claim) {
    const rx_cond *all = rx_dim_int(&a->module->dims, 1);
    for (size_t i = 0; i < a->cases.count; i++) {
        const one_case *own = a->cases.items[i];
        if (own->error)
            continue;
        const rx_type *type = rx_copy_of(&own->copier, claim->subject)->type;
        if (type->kind != RX_TYPE_TENSOR || !rx_has_rank(type))
            return;
        const rx_cond *agree = rx_extents_agree(&a->module->dims, claim->declared, type);
        if (!rx_is_of_params(a->judgement, agree))
            return;
        all = rx_cond_and(all, rx_cond_or(rx_cond_not(own->condition), agree));
    }
    claim->check = (rx_check){all, RX_CODE_STALE_ANNOTATION, claim->check.message};
}

static void analyze(void *argument) {
    analysis *a = argument;
    size_t most_nodes = a->module->node_count + MOST_COPIED_NODES;
    add_case(a, rx_dim_int(&a->module->dims, 1));
    for (size_t i = 0; i < a->cases.count; i++)
        if (a->module->node_count > most_nodes || !infer_case(a, a->cases.items[i]))
            return;
    gather_cases(a);
    a->judgement->obligations = merge_cases(a);
    for (size_t i = 0; i < a->function->claims.count; i++)
        if (a->function->claims.items[i].check.code == RX_CODE_UNCHECKED)
            restate_claim(a, &a->function->claims.items[i]);
    for (size_t i = 0; a->whole_count == 1 && i < a->cases.count; i++)
        if (!a->cases.items[i]->error)
            a->judgement->only_case = &a->cases.items[i]->copier;
}

/* A copy has symbols of its own for the others, which no assumption would reach. */
static bool assumes_only_of_params(const rx_judgement *j) {
    for (size_t i = 0; i < j->premise_count; i++)
        if (!rx_is_of_params(j, j->facts.items[i]))
            return false;
    return true;
}

void rx_split_cases(rx_judgement *judgement, rx_module *module, rx_function *function) {
    if (!module->has_forks || function->loops || judgement->obligations->reentered ||
        !assumes_only_of_params(judgement))
        return;
    size_t function_count = module->functions.count;
    rx_try(analyze, &(analysis){judgement, module, function});
    module->functions.count = function_count;
    rx_take_types_of_case(judgement, function);
}
