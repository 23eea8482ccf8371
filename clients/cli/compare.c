/* Whether a new interface can take the place of an old one: it must accept every call that the old
 * one allows, and return what the old one promises. The types are laid over each other, which says
 * what the new symbols are in terms of the old, and leaves claims for the prover. */
#include "interface.h"
#include "symbols.h"

typedef struct overlay {
    const session *self;
    comparison out;
    cJSON *old_symbols;  /* that the old inputs bind, or that are paired with a new one */
    cJSON *new_meanings; /* of new symbols, in old ones */
    cJSON *old_meanings; /* of old sizes that were known only at run time, in new symbols */
    cJSON *premises;
    cJSON *equations; /* {"subject", "old", "new"} */
    cJSON *judged;    /* the claims that were put to the prover */

    bool in_outputs;
    const char *subject; /* "the input `x` was ..., and is now ..." */
} overlay;

static void report(overlay *work, outcome result, const char *message) {
    cJSON *diagnostic = append_object(work->out.breaks);
    set_text(diagnostic, "severity", "error");
    set_text(diagnostic, "code", result == OUTCOME_ERRORS ? "interface-broken" : "not-compared");
    set_text(diagnostic, "message", message);
    set_text(diagnostic, "path", "");
    work->out.result = result > work->out.result ? result : work->out.result;
}

static bool is_open_old(const overlay *work, const char *symbol) {
    return !lists_text(work->old_symbols, symbol) && !member(work->old_meanings, symbol);
}

static void give_meaning(overlay *work, const char *new_symbol, const char *old_dim) {
    set_text(work->new_meanings, new_symbol, old_dim);
    if (is_symbol(old_dim) && !lists_text(work->out.renamed, old_dim))
        set_text(work->out.renamed, new_symbol, old_dim);
}

/* Sizes known only at run time have no place in the inputs, so they are paired as they appear. */
static void pair_open_symbols(overlay *work, const char *old, const char *new) {
    cJSON *olds = json_array(), *news = json_array();
    collect_symbols(old, olds);
    collect_symbols(new, news);
    const cJSON *partner = olds->child, *symbol;
    cJSON_ArrayForEach (symbol, news) {
        while (partner && !is_open_old(work, partner->valuestring))
            partner = partner->next;
        if (!partner || member(work->new_meanings, symbol->valuestring))
            continue;
        give_meaning(work, symbol->valuestring, partner->valuestring);
        append_text(work->old_symbols, partner->valuestring);
    }
}

static bool overlay_dim(overlay *work, const char *old, const char *new) {
    if (same(old, "?") || same(new, "?"))
        return same(work->in_outputs ? old : new, "?");
    if (work->in_outputs) {
        pair_open_symbols(work, old, new);
        if (is_symbol(old) && is_open_old(work, old))
            set_text(work->old_meanings, old, new);
    } else {
        collect_symbols(old, work->old_symbols);
        if (is_symbol(new) && !member(work->new_meanings, new))
            give_meaning(work, new, old);
    }
    cJSON *equation = append_object(work->equations);
    set_text(equation, "subject", work->subject);
    set_text(equation, "old", old);
    set_text(equation, "new", new);
    return true;
}

/* Of an input the new side may say less, and of an output the old side. */
static bool is_unconstrained(const overlay *work, const cJSON *old, const cJSON *new) {
    return !(work->in_outputs ? old : new);
}

static bool overlay_type(overlay *work, const cJSON *old, const cJSON *new);

static bool overlay_extent(overlay *work, const cJSON *old, const cJSON *new) {
    return is_unconstrained(work, old, new) || overlay_dim(work, dim_text(old), dim_text(new));
}

static bool overlay_lists(overlay *work, const cJSON *old, const cJSON *new,
                          bool (*overlay_item)(overlay *, const cJSON *, const cJSON *)) {
    if (is_unconstrained(work, old, new))
        return true;
    if (!old || !new || cJSON_GetArraySize(old) != cJSON_GetArraySize(new))
        return false;
    bool fits = true;
    for (const cJSON *before = old->child, *after = new->child; before &&after;
         before = before->next, after = after->next)
        fits &= overlay_item(work, before, after);
    return fits;
}

static bool overlay_type(overlay *work, const cJSON *old, const cJSON *new) {
    static const char *const exact[] = {"kind",      "dtype",  "vdevice", "mesh",
                                        "placement", "params", "return",  "pure"};
    if (is_unconstrained(work, old, new) ||
        same(text_member(work->in_outputs ? old : new, "kind"), "object"))
        return true;
    bool fits = true;
    for (size_t i = 0; i < COUNT_OF(exact); i++) {
        const cJSON *before = member(old, exact[i]), *after = member(new, exact[i]);
        fits &= is_unconstrained(work, before, after) || cJSON_Compare(before, after, true);
    }
    fits &= overlay_lists(work, dims_of(old), dims_of(new), overlay_extent);
    fits &= overlay_extent(work, member(old, "value"), member(new, "value"));
    fits &= overlay_lists(work, member(old, "fields"), member(new, "fields"), overlay_type);
    return overlay_type(work, member(old, "tensor"), member(new, "tensor")) && fits;
}

/* Callers may go by name or by position, so both must stay. */
static void overlay_named(overlay *work, const cJSON *olds, const cJSON *news, const char *role) {
    bool any_gone = false;
    const cJSON *old;
    cJSON_ArrayForEach (old, olds) {
        const char *name = text_or_empty(old, "name");
        int before, after;
        const cJSON *new = find_named(news, name, &after);
        find_named(olds, name, &before);
        any_gone |= !new;
        if (!new) {
            report(work, OUTCOME_ERRORS, formatted("the %s `%s` is gone", role, name));
            continue;
        }
        if (before != after && !any_gone)
            report(
                work, OUTCOME_ERRORS,
                formatted("the %s `%s` moved from position %d to %d", role, name, before, after));
        const cJSON *old_type = member(old, "struct_info"), *new_type = member(new, "struct_info");
        work->subject = formatted("the %s `%s` was %s, and is now %s", role, name,
                                  type_text(old_type), type_text(new_type));
        if (!overlay_type(work, old_type, new_type))
            report(work, OUTCOME_ERRORS, work->subject);
    }
}

static void report_new_inputs(overlay *work, const cJSON *olds, const cJSON *news) {
    const cJSON *new;
    cJSON_ArrayForEach (new, news)
        if (!find_named(olds, text_member(new, "name"), NULL))
            report(work, OUTCOME_ERRORS,
                   formatted("the input `%s` is new", text_or_empty(new, "name")));
}

/* A new symbol that stands for nothing old must not be taken for an old one of its name. */
static const char *in_old_symbols(overlay *work, const char *new) {
    cJSON *symbols = json_array();
    collect_symbols(new, symbols);
    const cJSON *symbol;
    cJSON_ArrayForEach (symbol, symbols)
        if (!member(work->new_meanings, symbol->valuestring))
            set_text(work->new_meanings, symbol->valuestring,
                     formatted("%s__new", symbol->valuestring));
    return substituted(new, work->new_meanings);
}

static void judge(overlay *work, const char *claim, const char *context) {
    if (lists_text(work->premises, claim) || lists_text(work->judged, claim) ||
        work->out.result == OUTCOME_TROUBLE)
        return;
    append_text(work->judged, claim);
    proof verdict = prove(work->self, work->premises, claim);
    if (verdict.result != OUTCOME_FINE)
        report(work, verdict.result, formatted("%s %s", context, verdict.reason));
}

static void judge_equations(overlay *work) {
    cJSON *old_meanings = json_object();
    const cJSON *item;
    cJSON_ArrayForEach (item, work->old_meanings)
        set_text(old_meanings, item->string, in_old_symbols(work, item->valuestring));
    cJSON_ArrayForEach (item, work->equations) {
        const char *old = substituted(text_or_empty(item, "old"), old_meanings);
        const char *new = in_old_symbols(work, text_or_empty(item, "new"));
        const char *claim = formatted("%s == %s", old, new);
        if (!same(old, new))
            judge(work, claim, formatted("%s; `%s`", text_or_empty(item, "subject"), claim));
    }
}

static void judge_conditions(overlay *work, const cJSON *conditions, const char *lead) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, conditions)
        judge(work, in_old_symbols(work, condition->valuestring),
              formatted("%s `%s`, which", lead, condition->valuestring));
}

static const char *all_conditions(const cJSON *interface, cJSON *list) {
    static const char *const keys[] = {"assumed", "requires"};
    buffer *text = buffer_new();
    const cJSON *condition;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        cJSON_ArrayForEach (condition, member(interface, keys[i])) {
            append_text(list, condition->valuestring);
            buffer_add(text, formatted("%s, ", condition->valuestring));
        }
    }
    return text->data;
}

comparison compare_interfaces(const session *self, const cJSON *old, const cJSON *new) {
    overlay work = {.self = self,
                    .out = {json_array(), json_object()},
                    .old_symbols = json_array(),
                    .new_meanings = json_object(),
                    .old_meanings = json_object(),
                    .premises = json_array(),
                    .equations = json_array(),
                    .judged = json_array()};
    overlay_named(&work, member(old, "inputs"), member(new, "inputs"), "input");
    report_new_inputs(&work, member(old, "inputs"), member(new, "inputs"));
    /* Where the inputs do not line up, symbols have no meaning, and claims on them would be noise.
     */
    bool inputs_line_up = work.out.result == OUTCOME_FINE;
    work.in_outputs = true;
    overlay_named(&work, member(old, "outputs"), member(new, "outputs"), "output");
    if (!inputs_line_up)
        return work.out;
    pair_open_symbols(&work, all_conditions(old, work.premises), all_conditions(new, json_array()));
    judge_equations(&work);
    judge_conditions(&work, member(new, "requires"), "the model now requires");
    /* Its requirements were judged only under these, so outside them nothing is known. */
    judge_conditions(&work, member(new, "assumed"), "this check assumes");
    return work.out;
}
