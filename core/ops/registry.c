#include "ops/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ops/toolkit/family.h"

#define MOST_OPERATORS 512

static const rx_op *const families[] = {
#define RX_FAMILY(name) rx_##name##_ops,
#include "ops/families.def"
#undef RX_FAMILY
};

static const rx_op *sorted[MOST_OPERATORS];
static size_t count;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int by_name(const void *a, const void *b) {
    return strcmp((*(const rx_op *const *)a)->name, (*(const rx_op *const *)b)->name);
}

static void collect(void) {
    for (size_t i = 0; i < RX_COUNT_OF(families); i++)
        for (const rx_op *op = families[i]; op->name && count < MOST_OPERATORS; op++)
            sorted[count++] = op;
    qsort(sorted, count, sizeof(const rx_op *), by_name);
}

size_t rx_op_count(void) {
    pthread_once(&once, collect);
    return count;
}

const rx_op *rx_op_at(size_t index) {
    return index < rx_op_count() ? sorted[index] : NULL;
}

const rx_op *rx_find_op(const char *name) {
    const rx_op wanted = {.name = name}, *key = &wanted;
    const rx_op *const *found =
        bsearch(&key, sorted, rx_op_count(), sizeof(const rx_op *), by_name);
    return found ? *found : NULL;
}

/* What other frameworks call our operators, where no spelling check would find it. */
static const char *familiar_name(const char *name) {
    static const char *const synonyms[][2] = {
        {"transpose", "permute_dims"},
        {"cast", "astype"},
        {"unsqueeze", "expand_dims"},
        {"gather", "take"},
        {"cat", "concat"},
        {"dot", "matmul"},
        {"dense", "linear"},
        {"view", "reshape"},
        {"range", "arange"},
        {"reduce_sum", "sum"},
        {"reduce_mean", "mean"},
        {"clamp", "clip"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(synonyms); i++)
        if (strcmp(synonyms[i][0], name) == 0)
            return synonyms[i][1];
    return NULL;
}

const rx_op *rx_expect_op(rx_builder *b, const char *name) {
    const rx_op *op = rx_find_op(name);
    if (op)
        return op;
    rx_diagnostic *error = rx_report(b->diagnostics, b->origin, "/op", RX_CODE_UNKNOWN_OPERATOR,
                                     "there is no operator `%s`", name);
    const char *prefix = "relax.";
    rx_suggestion nearest = {.wanted = name, .best = familiar_name(name)};
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        nearest.wanted += strlen(prefix);
    for (size_t i = 0; i < count; i++)
        rx_suggest(&nearest, sorted[i]->name);
    if (!rx_hint_nearest(b->diagnostics, error, &nearest))
        rx_hint(b->diagnostics, error, "GET /v1/ops lists the operators");
    rx_abandon();
}
