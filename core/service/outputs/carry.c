/* The option `carry`: which outputs become which inputs. */
#include <string.h>

#include "service/outputs/outputs.h"

typedef struct pairing {
    const rx_call_space *space;
    const rx_model *model;
    rx_json_reader reader;
    rx_table outputs, params; /* by name */
    bool *is_fed;             /* for each parameter */
    rx_carried_list carried;
} pairing;

static size_t count_stars(const char *pattern) {
    size_t count = 0;
    for (; *pattern; pattern++)
        count += *pattern == '*';
    return count;
}

/* `to`, with each `*` replaced by what the same one of `from` matches in `name`, which matches. */
static const char *renamed(rx_arena *arena, const char *name, const char *from, const char *to) {
    rx_text out = {.arena = arena};
    name += strcspn(from, "*");
    for (const char *star = strchr(from, '*'); star;) {
        const char *literal = star + 1;
        size_t length = strcspn(literal, "*");
        star = strchr(literal, '*');
        const char *end = star ? strstr(name, rx_string_copy(arena, literal, length))
                               : name + strlen(name) - length;
        int kept = (int)strcspn(to, "*");
        rx_text_printf(&out, "%.*s%.*s", kept, to, (int)(end - name), name);
        to += kept + 1;
        name = end + length;
    }
    rx_text_add(&out, to);
    return rx_text_string(&out);
}

static bool can_feed(const rx_type *output, const rx_type *input) {
    bool fits = output->kind == RX_TYPE_TENSOR &&
                (!output->dtype || output->dtype == input->dtype) &&
                (!rx_has_rank(output) || output->rank == input->rank);
    for (int axis = 0; fits && axis < output->rank; axis++) {
        const rx_dim *given = output->shape[axis], *wanted = input->shape[axis];
        fits = given == wanted || !rx_dim_is_int(given) || !rx_dim_is_int(wanted);
    }
    return fits;
}

/* The first axis whose extent is worked out from the one before, or else the first that may change.
 */
static int growing_axis(const rx_type *output, const rx_type *input) {
    int changing = -1;
    for (int axis = 0; axis < output->rank; axis++) {
        const rx_dim *after = output->shape[axis], *before = input->shape[axis];
        if (after == before || rx_dim_is_int(after) || rx_dim_is_int(before))
            continue;
        if (rx_dim_contains(after, before))
            return axis;
        changing = changing < 0 ? axis : changing;
    }
    return changing;
}

static size_t find_param(const pairing *work, const rx_json *member, const char *name,
                         const char *output) {
    const rx_function *entry = work->model->entry;
    rx_node *const *slot = rx_table_get(&work->params, name);
    if (slot)
        return (size_t)(slot - entry->body.params.items);
    rx_diagnostic *error = rx_json_complain(
        &work->reader, member, RX_CODE_UNKNOWN_INPUT,
        "`carry` leads `%s` to `%s`, which is no parameter of `%s`", output, name, entry->name);
    if (rx_table_get(&entry->defaults, name))
        error->hint = "it has an initializer, and so is a constant";
    else
        rx_hint_nearest_key(work->space->diagnostics, error, name, &work->params);
    rx_abandon();
}

static void add_pair(pairing *work, const rx_json *member, const rx_named_output *output) {
    rx_arena *arena = work->space->arena;
    const char *name = renamed(arena, output->name, member->key, rx_json_string(member));
    size_t param = find_param(work, member, name, output->name);
    const rx_type *given = output->node->type,
                  *wanted = work->model->entry->body.params.items[param]->type;
    if (work->is_fed[param])
        rx_json_fail(&work->reader, member, "`carry` leads two outputs to `%s`", name);
    if (wanted->kind != RX_TYPE_TENSOR || !rx_type_is_closed(wanted))
        rx_json_fail(&work->reader, member,
                     "only a tensor of known rank and dtype can be carried, and `%s` is %s", name,
                     rx_type_string(arena, wanted));
    if (wanted->dtype == RX_DTYPE_STRING)
        rx_json_fail(&work->reader, member, "strings cannot be carried, and `%s` holds them", name);
    if (!can_feed(given, wanted))
        rx_json_fail(&work->reader, member, "`carry` leads `%s` (%s) to `%s` (%s), which differs",
                     output->name, rx_type_string(arena, given), name,
                     rx_type_string(arena, wanted));
    if (work->carried.count == RX_MAX_CARRIED)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "`carry` names more than %d tensors (RX_MAX_CARRIED)",
                 RX_MAX_CARRIED);
    work->is_fed[param] = true;
    RX_PUSH(work->model->arena, &work->carried,
            (rx_carried){output->name, output->node, given, param, growing_axis(given, wanted)});
}

static void read_member(pairing *work, const rx_json *member, rx_named_outputs all) {
    rx_json_reader form = rx_reader_in(work->space, RX_CODE_INVALID_REQUEST);
    size_t stars = count_stars(member->key), before = work->carried.count;
    if (count_stars(rx_json_expect_string(&form, member)) != stars)
        rx_json_fail(&form, member, "in `carry`, `%s` and `%s` must have as many `*`", member->key,
                     rx_json_string(member));
    const rx_named_output *named = stars ? NULL : rx_table_get(&work->outputs, member->key);
    if (named)
        add_pair(work, member, named);
    for (size_t i = 0; stars && i < all.count; i++)
        if (rx_name_matches(member->key, all.items[i].name))
            add_pair(work, member, &all.items[i]);
    if (work->carried.count > before)
        return;
    rx_diagnostic *error =
        rx_json_complain(&form, member, RX_CODE_UNKNOWN_VARIABLE, "`carry` has `%s`, which %s",
                         member->key, stars ? "matches no output" : "is no output");
    rx_json_point_at_key(&form, member, error);
    if (rx_table_get(&work->params, member->key) || stars)
        error->hint = "outputs stand on the left, and the inputs that they become on the right";
    else
        rx_hint_nearest_key(work->space->diagnostics, error, member->key, &work->outputs);
    rx_abandon();
}

rx_carried_list rx_read_carry(const rx_call_space *space, const rx_model *model,
                              const rx_json *carry, rx_named_outputs all) {
    const rx_node_list *params = &model->entry->body.params;
    pairing work = {space, model, rx_reader_in(space, RX_CODE_INVALID_VALUE),
                    .is_fed = RX_NEW_ARRAY(space->arena, bool, params->count)};
    for (size_t i = 0; i < all.count; i++)
        rx_table_set(&work.outputs, space->arena, all.items[i].name, &all.items[i]);
    for (size_t i = 0; i < params->count; i++)
        rx_table_set(&work.params, space->arena, params->items[i]->name, &params->items[i]);
    RX_JSON_EACH (member, carry)
        read_member(&work, member, all);
    return work.carried;
}
