/* A fused kernel has the origin of the last call that went into it. It also covers the calls that
 * led to that one, as far back as they have no step of their own. */
#include "host/profile.h"

#include <stdlib.h>
#include <string.h>

#include "compile/lineage.h"
#include "ir/op.h"

typedef RX_VECTOR(const rx_ancestor *) ancestor_list;

void rx_profile_add(rx_profile *profile, const rx_node *call, const rx_packed *packed,
                    const rx_value *result, int64_t nanos) {
    rx_profile_entry *entry = rx_table_get_address(&profile->by_call, call);
    if (!entry) {
        entry = RX_NEW(profile->arena, rx_profile_entry);
        *entry = (rx_profile_entry){call, packed, .rank = -1};
        if (result && result->kind == RX_VALUE_TENSOR) {
            entry->rank = result->tensor.rank;
            memcpy(entry->shape, result->tensor.shape, sizeof entry->shape);
        }
        rx_table_set_address(&profile->by_call, profile->arena, call, entry);
        RX_PUSH(profile->arena, &profile->entries, entry);
    }
    entry->nanos += nanos;
    entry->count++;
    profile->nanos += nanos;
}

static int by_index(const void *a, const void *b) {
    const rx_ancestor *x = *(const rx_ancestor *const *)a, *y = *(const rx_ancestor *const *)b;
    return (x->index > y->index) - (x->index < y->index);
}

/* `last`, and those before it that are not yet `claimed`, in order. */
static ancestor_list claim(rx_arena *arena, const rx_ancestor *last, bool *claimed) {
    ancestor_list found = {0};
    RX_PUSH(arena, &found, last);
    for (size_t i = 0; i < found.count; i++) {
        for (size_t k = 0; k < found.items[i]->sources.count; k++) {
            const rx_ancestor *source = found.items[i]->sources.items[k];
            if (!claimed[source->index])
                RX_PUSH(arena, &found, source);
            claimed[source->index] = true;
        }
    }
    qsort((void *)found.items, found.count, sizeof *found.items, by_index);
    return found;
}

static void attribute(rx_arena *arena, rx_profile_entry *entry, const rx_program *program,
                      bool *claimed) {
    const rx_ancestor *own = rx_ancestor_of(program->lineage, entry->call);
    ancestor_list covered = own ? claim(arena, own, claimed) : (ancestor_list){0};
    const char *entry_name = program->plan.entry->name, *previous = "";
    for (size_t i = 0; i < covered.count; i++) {
        const rx_origin *origin = covered.items[i]->origin;
        if (!origin->binding || strcmp(origin->binding, previous) == 0)
            continue;
        previous = origin->binding;
        bool is_outside = origin->function && strcmp(origin->function, entry_name) != 0;
        RX_PUSH(arena, &entry->bindings,
                is_outside ? rx_format(arena, "%s.%s", origin->function, previous) : previous);
    }
}

static bool is_view(const rx_profile_entry *entry) {
    return entry->call->op->flags & RX_OP_VIEW;
}

void rx_profile_attribute(rx_profile *profile, const rx_program *program) {
    bool *claimed = RX_NEW_ARRAY(profile->arena, bool, program->lineage->by_origin.count);
    rx_profile_entry **entries = profile->entries.items;
    for (size_t i = 0; i < profile->entries.count; i++) {
        const rx_ancestor *own = rx_ancestor_of(program->lineage, entries[i]->call);
        if (own)
            claimed[own->index] = true;
    }
    /* The views around a kernel share its origin, and the kernel is what does the work. */
    for (int views = 0; views <= 1; views++)
        for (size_t i = 0; i < profile->entries.count; i++)
            if (is_view(entries[i]) == views)
                attribute(profile->arena, entries[i], program, claimed);
}
