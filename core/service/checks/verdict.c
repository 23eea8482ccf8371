#include "service/checks/verdict.h"

#include <string.h>

#include "ir/scope.h"
#include "service/models/replacements.h"

/* One cause often gives a warning for each layer of a model. */
enum { MOST_LISTED = 10 };

static void learn_symbols(void *builder, rx_node *node) {
    rx_builder *b = builder;
    for (size_t i = 0; i < node->define_count; i++) {
        rx_table_set(&b->scope->names, b->arena, node->defines[i]->name, node->defines[i]);
        rx_scope_learn(b, node->defines[i]);
    }
    if (node->name && node->type->kind == RX_TYPE_PRIM && node->type->values &&
        !rx_table_get(&b->scope->names, node->name))
        rx_table_set(&b->scope->names, b->arena, node->name, node->type->values[0]);
}

static rx_builder builder_with_params(const rx_judge *judge, const rx_function *function) {
    rx_module *module = judge->model->module;
    rx_function *nowhere = RX_NEW(module->arena, rx_function);
    rx_builder b = rx_builder_for(module, nowhere, judge->diagnostics);
    for (size_t i = 0; i < function->body.params.count; i++)
        learn_symbols(&b, function->body.params.items[i]);
    return b;
}

rx_builder rx_builder_beside(const rx_judge *judge, const rx_function *function) {
    rx_builder b = builder_with_params(judge, function);
    rx_walk_block(&function->body, learn_symbols, &b);
    return b;
}

typedef struct assumption_reader {
    rx_builder b;
    rx_verdict *verdict;
    const char *text;
    const rx_replacements *replacements; /* for a stored condition */
    size_t reading;
} assumption_reader;

static const rx_dim *resolve_symbol(void *argument, const char *name) {
    assumption_reader *reader = argument;
    rx_builder *builder = &reader->b;
    const rx_dim *replacement = rx_replacement(reader->replacements, name, reader->reading);
    if (replacement)
        return replacement;
    const rx_dim *symbol = rx_symbol(builder, name, 0);
    rx_check_bound_saying(builder, symbol, "in `assume` is not one of the function's",
                          "remove the condition, or use a symbol of the parameters");
    return symbol;
}

static void read_assumption(void *argument) {
    assumption_reader *reader = argument;
    rx_builder *b = &reader->b;
    rx_verdict *verdict = reader->verdict;
    if (verdict->assumptions.count == RX_MAX_ASSUMPTIONS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "`assume` passes the limit of %d conditions",
                 RX_MAX_ASSUMPTIONS);
    const rx_cond *condition =
        rx_assumption_parse(b->dims, reader->text, resolve_symbol, reader, &verdict->near_zero);
    if (reader->reading > 0 && rx_dim_is_listed(&verdict->assumptions, condition))
        return;
    RX_PUSH(b->arena, &verdict->assumptions, condition);
    RX_PUSH(b->arena, &verdict->assumption_texts, rx_format(b->arena, "%s", reader->text));
}

/* They may name the symbols of the entry's parameters, and those that it binds outside any branch.
 */
static bool read_assumptions(const rx_judge *judge) {
    rx_model *model = judge->model;
    const rx_list_option *lists[] = {&model->stored.claims.assume, &judge->claims->assume};
    if (!model->entry || (!lists[0]->given && !lists[1]->given))
        return true;
    assumption_reader reader = {builder_with_params(judge, model->entry), model->verdict};
    for (size_t i = 0; i < model->entry->body.nodes.count; i++)
        learn_symbols(&reader.b, model->entry->body.nodes.items[i]);
    /* So that a reply's `assumed` can be sent back. */
    for (size_t i = 0; i < model->entry->named_axes.count; i++) {
        const rx_named_axis *axis = &model->entry->named_axes.items[i];
        if (axis->own && !rx_find_symbol(&reader.b, axis->own->name))
            rx_table_set(&reader.b.scope->names, model->arena, axis->own->name, axis->named);
    }
    bool all_read = true;
    for (size_t i = 0; i < RX_COUNT_OF(lists); i++) {
        reader.replacements = i == 0 ? model->replacements : NULL;
        for (size_t k = 0; k < lists[i]->count; k++) {
            rx_origin origin = lists[i]->items[k].origin;
            reader.text = lists[i]->items[k].value;
            size_t readings = rx_reading_count(reader.replacements);
            for (reader.reading = 0; reader.reading < readings; reader.reading++)
                all_read &= rx_build_attempt(&reader.b, &origin, read_assumption, &reader);
        }
    }
    return all_read;
}

static void assume_from_file(rx_model *model, const rx_cond *condition) {
    RX_PUSH(model->arena, &model->verdict->from_file, condition);
}

/* A bound that the request gives on one side takes the place of the file's on that side. */
static void read_file_ranges(const rx_judge *judge) {
    rx_model *model = judge->model;
    const rx_flag_option *wanted = &judge->claims->file_ranges;
    if (!model->entry || (wanted->given && !wanted->value))
        return;
    rx_conds given = {model->verdict->assumptions.items, model->verdict->assumptions.count};
    for (size_t i = 0; i < model->entry->ranges.count && i < RX_MAX_ASSUMPTIONS; i++) {
        const rx_declared_range *range = &model->entry->ranges.items[i];
        rx_progression stated = rx_stated_values(given, range->symbol);
        bool has_low = stated.first > stated.step - 1 ||
                       rx_dim_is_listed(&model->verdict->near_zero, range->symbol);
        if (range->low > 1 && !has_low && range->low <= stated.last)
            assume_from_file(model, rx_cond_at_least(range->symbol, range->low));
        if (range->high < INT64_MAX && stated.last == INT64_MAX && range->high >= stated.first &&
            range->high >= 1)
            assume_from_file(model, rx_cond_not(rx_cond_at_least(range->symbol, range->high + 1)));
    }
}

static rx_conds entry_assumptions(const rx_model *model) {
    const rx_dim_list *lists[] = {&model->verdict->assumptions, &model->verdict->from_file};
    rx_dim_list all = {0};
    for (size_t i = 0; i < RX_COUNT_OF(lists); i++)
        for (size_t k = 0; k < lists[i]->count; k++)
            RX_PUSH(model->arena, &all, lists[i]->items[k]);
    return (rx_conds){all.items, all.count};
}

static void advise(const rx_judge *judge, const rx_judgement *judgement, rx_diagnostic *diagnostic,
                   const rx_cond *condition) {
    for (size_t i = 0; i < judgement->baked.count; i++) {
        if (!rx_dim_contains(condition, judgement->baked.items[i]))
            continue;
        rx_hint(judge->diagnostics, diagnostic,
                "this leaves `%s` hardly any choice, so its size in the example input was probably "
                "baked in as a constant; assuming \"%s\" would hide that",
                judgement->baked.items[i]->name, rx_dim_string(condition));
        return;
    }
    rx_hint(judge->diagnostics, diagnostic, "if your inputs always meet it, add \"%s\" to `assume`",
            rx_dim_string(condition));
}

static void report_requirement(const rx_judge *judge, const rx_judgement *judgement,
                               const rx_requirement *requirement, bool has_assumptions) {
    bool refuted = requirement->standing == RX_REFUTED;
    const rx_obligation *obligation = requirement->obligation;
    rx_code code = requirement->never_holds ? obligation->check.code
                   : refuted                ? RX_CODE_REQUIREMENT_REFUTED
                                            : RX_CODE_REQUIREMENT_UNPROVED;
    rx_diagnostic *diagnostic = rx_report(judge->diagnostics, obligation->origin, NULL, code, "%s",
                                          rx_requirement_message(judge->arena, requirement));
    diagnostic->severity =
        requirement->never_holds || (refuted && has_assumptions) ? RX_ERROR : RX_WARNING;
    if (!requirement->never_holds && obligation->doubt == RX_CERTAIN)
        advise(judge, judgement, diagnostic, requirement->condition);
}

static void report_gap(const rx_judge *judge, const rx_obligation *gap) {
    const char *op = gap->origin ? gap->origin->op : NULL, *message = gap->check.message;
    if (gap->check.code != RX_CODE_UNCHECKED)
        message = rx_format(
            judge->arena, "%s; whether that happens depends on the contents of a tensor", message);
    else if (op)
        message = rx_format(judge->arena, "%s: %s", op, message);
    rx_report(judge->diagnostics, gap->origin, NULL, RX_CODE_UNCHECKED, "not checked: %s", message)
        ->severity = RX_WARNING;
}

/* Each binding once. */
static void report_gaps(const rx_judge *judge, rx_judgement *judgement) {
    size_t count = 0;
    const rx_origin *last = NULL, *first_unlisted = NULL;
    for (size_t i = 0; i < judgement->unchecked.count; i++) {
        const rx_obligation *gap = judgement->unchecked.items[i];
        if (count > 0 && gap->origin == last)
            continue;
        last = gap->origin;
        if (count < MOST_LISTED)
            report_gap(judge, gap);
        if (count++ == MOST_LISTED)
            first_unlisted = gap->origin;
    }
    if (count > MOST_LISTED)
        rx_report(judge->diagnostics, first_unlisted, NULL, RX_CODE_UNCHECKED,
                  "not checked: %zu more binding%s, from this one on", count - MOST_LISTED,
                  count - MOST_LISTED == 1 ? "" : "s")
            ->severity = RX_WARNING;
}

/* Returns whether it found fault with the claim. */
static bool report_claim(const rx_judge *judge, const rx_claim *claim, rx_judgement *judgement) {
    if (claim->check.code == RX_CODE_UNCHECKED) {
        report_gap(judge, &(rx_obligation){claim->check, .origin = claim->origin});
        return true;
    }
    rx_requirement verdict = rx_judge_claim(judgement, claim->check, claim->origin);
    if (verdict.standing != RX_PROVED)
        rx_report(judge->diagnostics, claim->origin, NULL, claim->check.code, "%s",
                  rx_requirement_message(judge->arena, &verdict))
            ->severity = RX_WARNING;
    return verdict.standing != RX_PROVED;
}

static void report_claims(const rx_judge *judge, const rx_function *function,
                          rx_judgement *judgement) {
    for (size_t i = 0, listed = 0; i < function->claims.count && listed < MOST_LISTED; i++)
        listed += report_claim(judge, &function->claims.items[i], judgement);
}

static void report_conflict(const rx_judge *judge) {
    rx_report(judge->diagnostics, &judge->claims->assume.origin, NULL,
              RX_CODE_CONTRADICTORY_ASSUMPTIONS,
              "no values of the symbols meet all the assumptions")
        ->hint = "a symbol counts as at least 1, unless an assumption compares it with 0";
}

static void judge_function(const rx_judge *judge, const rx_obligations *obligations) {
    rx_model *model = judge->model;
    rx_verdict *verdict = model->verdict;
    bool is_entry = obligations->function == model->entry;
    rx_conds assumptions = is_entry ? entry_assumptions(model) : (rx_conds){0};
    rx_judgement *judgement = RX_NEW(model->arena, rx_judgement);
    *judgement = rx_start_judgement(model->module, obligations, assumptions,
                                    is_entry ? &verdict->near_zero : NULL, &verdict->budget);
    if (assumptions.count > 0 && rx_premises_conflict(judgement)) {
        report_conflict(judge);
        return;
    }
    if (is_entry && judge->is_sound)
        rx_split_cases(judgement, model->module, model->entry);
    rx_judge_obligations(judgement);
    if (is_entry && judge->is_sound)
        rx_suggest_assumptions(judgement);
    rx_table_set_address(&verdict->judgements, model->arena, obligations->function, judgement);
    /* The callers of a function that is only ever called answer for what it needs. */
    if (is_entry || !obligations->restated) {
        for (size_t i = 0; i < judgement->requires.count; i++)
            report_requirement(judge, judgement, &judgement->requires.items[i],
                               is_entry && verdict->assumptions.count > 0);
        if (verdict->reports_gaps)
            report_gaps(judge, judgement);
    }
    report_claims(judge, obligations->function, judgement);
    if (judgement->obligations->incomplete)
        rx_report(judge->diagnostics, obligations->function->origin, NULL,
                  RX_CODE_REQUIREMENT_UNPROVED,
                  "the functions that `%s` calls have more requirements than can be judged",
                  obligations->function->name)
            ->severity = RX_WARNING;
}

static void judge_functions(void *argument) {
    const rx_judge *judge = argument;
    rx_module *module = judge->model->module;
    read_file_ranges(judge);
    const rx_obligations *all = rx_gather_obligations(module);
    /* The entry goes first, so that the others cannot use up its budget. */
    for (int of_entry = 1; of_entry >= 0; of_entry--)
        for (size_t i = 0; i < module->functions.count; i++)
            if ((all[i].function == judge->model->entry) == of_entry)
                judge_function(judge, &all[i]);
}

rx_severity rx_severity_of_warning(const rx_claim_options *claims, rx_code code) {
    bool is_error = claims->strict.value && !rx_list_has(&claims->allow, rx_code_name(code));
    return is_error ? RX_ERROR : RX_WARNING;
}

static void apply_strictness(const rx_judge *judge) {
    for (size_t i = 0; i < judge->diagnostics->list.count; i++) {
        rx_diagnostic *diagnostic = judge->diagnostics->list.items[i];
        if (diagnostic->severity == RX_WARNING)
            diagnostic->severity = rx_severity_of_warning(judge->claims, diagnostic->code);
    }
}

void rx_judge_model(const rx_call_space *space, rx_model *model, const rx_claim_options *claims,
                    rx_purpose purpose) {
    rx_judge judge = {space->arena, space->diagnostics, model, claims, rx_is_sound(space)};
    rx_verdict *verdict = model->verdict = RX_NEW(model->arena, rx_verdict);
    verdict->entry = model->entry;
    verdict->budget.steps = RX_MAX_MODULE_PROOF_STEPS;
    /* An error leaves gaps of its own, and legalization has another warning for open calls. */
    verdict->reports_gaps = judge.is_sound && (purpose != RX_TO_LEGALIZE || claims->strict.given);
    /* A run checks its actual inputs, so it needs verdicts only where the request makes claims. */
    bool wanted =
        purpose != RX_TO_RUN || claims->assume.given || claims->expect || claims->strict.given;
    if (read_assumptions(&judge) && wanted) {
        if (!rx_try(judge_functions, &judge))
            rx_report(space->diagnostics, NULL, NULL, RX_CODE_REQUIREMENT_UNPROVED,
                      "the requirements overflow, divide by zero or grow too large to be judged")
                ->severity = RX_WARNING;
        rx_check_expectations(&judge);
    }
    rx_check_independence(&judge);
    apply_strictness(&judge);
}

/* The number of nodes after which every symbol of `condition` is bound. */
static size_t first_place_for(const rx_node_list *nodes, const rx_cond *condition) {
    size_t place = 0;
    for (size_t i = 0; i < nodes->count; i++)
        for (size_t k = 0; k < nodes->items[i]->define_count; k++)
            place = rx_dim_contains(condition, nodes->items[i]->defines[k]) ? i + 1 : place;
    return place;
}

void rx_enforce_assumptions(rx_model *model) {
    if (model->entry != model->verdict->entry)
        return;
    rx_node_list *nodes = &model->entry->body.nodes;
    for (size_t i = 0; i < model->verdict->assumptions.count; i++) {
        rx_node *check = rx_new_node(model->module, RX_NODE_CHECK, model->entry->origin, NULL, 0);
        check->check = (rx_check){model->verdict->assumptions.items[i], RX_CODE_ASSUMPTION_VIOLATED,
                                  rx_format(model->arena, "the inputs break the assumption `%s`",
                                            model->verdict->assumption_texts.items[i])};
        size_t place = first_place_for(nodes, check->check.condition);
        RX_PUSH(model->arena, nodes, check);
        memmove(nodes->items + place + 1, nodes->items + place,
                (nodes->count - 1 - place) * sizeof(rx_node *));
        nodes->items[place] = check;
    }
}
