/* `independent`: the symbols along which the entry must treat each position by itself. */
#include <string.h>

#include "passes/rows/independence.h"
#include "service/checks/verdict.h"

typedef struct claim {
    const rx_judge *judge;
    const char *name;
    const rx_origin *origin;
} claim;

static const rx_dim *symbol_of_params(const claim *own) {
    const rx_node_list *params = &own->judge->model->entry->body.params;
    rx_suggestion nearest = {.wanted = own->name};
    for (size_t i = 0; i < params->count; i++) {
        for (size_t k = 0; k < params->items[i]->define_count; k++) {
            const rx_dim *symbol = params->items[i]->defines[k];
            if (strcmp(symbol->name, own->name) == 0)
                return symbol;
            rx_suggest(&nearest, symbol->name);
        }
    }
    rx_diagnostic *error =
        rx_report(own->judge->diagnostics, own->origin, NULL, RX_CODE_UNKNOWN_SYMBOL,
                  "the symbol `%s` in `independent` is not one of the parameters'", own->name);
    rx_hint_nearest(own->judge->diagnostics, error, &nearest);
    rx_abandon();
}

static void check_claim(void *argument) {
    const claim *own = argument;
    rx_model *model = own->judge->model;
    const rx_rows *mixed =
        rx_judge_independence(model->module, model->entry, symbol_of_params(own)).mixed;
    if (!mixed)
        return;
    const rx_origin *origin = mixed->culprit->origin;
    const char *op = origin && origin->op ? rx_format(own->judge->arena, "%s: ", origin->op) : "";
    rx_report(own->judge->diagnostics, origin, NULL, RX_CODE_ROWS_MIX,
              "%sthe positions along `%s` are not kept apart: here the value for each %s", op,
              own->name, mixed->reason)
        ->hint = "a result would change with the rest of its batch; the usual causes are an "
                 "`axis` that names the batch, a statistic of the whole tensor, and batch norm in "
                 "training mode";
}

void rx_check_independence(const rx_judge *judge) {
    const rx_list_option *symbols = &judge->claims->independent;
    for (size_t i = 0; judge->is_sound && judge->model->entry && i < symbols->count; i++) {
        claim own = {judge, symbols->items[i].value, &symbols->items[i].origin};
        if (i == RX_MAX_RANK)
            rx_throw(RX_CODE_LIMIT_EXCEEDED, "`independent` takes at most %d symbols", RX_MAX_RANK);
        rx_attempt(judge->diagnostics, own.origin, check_claim, &own);
    }
}
