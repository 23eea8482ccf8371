/* `expect`: the struct info that named bindings, or the result, must have. */
#include <string.h>

#include "formats/module/type.h"
#include "ir/match.h"
#include "ir/scope.h"
#include "service/checks/verdict.h"

#define MOST_SUGGESTED_NAMES 4096

typedef struct expectation {
    const rx_judge *judge;
    const rx_json *json; /* the member of `expect` */
    rx_builder b;
    rx_judgement *judgement;
    const rx_binding *binding;
} expectation;

static bool knows_devices(const rx_type *actual, const rx_type *pattern) {
    bool knows = actual->vdevice || !pattern->vdevice;
    for (size_t i = 0; knows && pattern->kind == RX_TYPE_TUPLE && i < pattern->field_count; i++)
        knows = knows_devices(actual->fields[i], pattern->fields[i]);
    return knows;
}

static void judge_check(const expectation *e, const rx_node *check) {
    rx_requirement verdict = rx_judge_claim(e->judgement, check->check, e->b.origin);
    if (verdict.standing != RX_PROVED)
        rx_report(e->b.diagnostics, e->b.origin, NULL, RX_CODE_EXPECTATION_FAILED, "%s",
                  rx_requirement_message(e->judge->arena, &verdict));
}

static void compare(void *argument) {
    expectation *e = argument;
    rx_builder outside = e->b, *b = &e->b;
    rx_enter_block(b, RX_NEW(b->arena, rx_block));
    rx_type_reader reader = {{b->arena, b->diagnostics, NULL, RX_CODE_INVALID_VALUE}, b};
    const rx_type *pattern = rx_json_read_type(&reader, e->json);
    rx_check_type_bound(b, pattern);
    const rx_node value = {.kind = RX_NODE_GET, .type = e->binding->type};
    rx_match match = {.b = b,
                      .subject = rx_format(b->arena, "`%s`", e->binding->name),
                      .code = RX_CODE_EXPECTATION_FAILED};
    rx_match_check(&match, &value, pattern);
    if (!rx_type_tells(value.type, pattern) || !knows_devices(value.type, pattern))
        rx_fail(b, NULL, RX_CODE_EXPECTATION_FAILED,
                "%s is expected to be %s, but is only known to be %s", match.subject,
                rx_type_string(b->arena, pattern), rx_type_string(b->arena, value.type));
    for (size_t i = 0; e->judgement && i < b->block->nodes.count; i++)
        judge_check(e, b->block->nodes.items[i]);
    *b = outside;
}

/* A binding of a function, under the name that a request has for it. */
typedef struct target {
    rx_binding binding;
    const rx_function *function;
} target;

typedef RX_VECTOR(target) target_list;

static void add_target(const rx_judge *judge, target_list *targets, const rx_function *function,
                       rx_binding binding) {
    if (function != judge->model->entry)
        binding.name = rx_format(judge->arena, "%s.%s", function->name, binding.name);
    RX_PUSH(judge->arena, targets, (target){binding, function});
}

static target_list list_targets(const rx_judge *judge) {
    const rx_module *module = judge->model->module;
    target_list targets = {0};
    for (size_t i = 0; i < module->functions.count; i++) {
        const rx_function *function = module->functions.items[i];
        const rx_block *body = &function->body;
        for (size_t k = 0; k < body->params.count; k++)
            add_target(judge, &targets, function,
                       (rx_binding){body->params.items[k]->name, body->params.items[k]->type});
        for (size_t k = 0; k < function->bindings.count; k++)
            add_target(judge, &targets, function, function->bindings.items[k]);
        if (body->result)
            add_target(judge, &targets, function, (rx_binding){"return", body->result->type});
    }
    return targets;
}

static void report_unknown(const rx_judge *judge, const rx_json *member,
                           const target_list *targets) {
    rx_json_reader reader = {judge->arena, judge->diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    rx_diagnostic *error =
        rx_json_complain(&reader, member, RX_CODE_UNKNOWN_VARIABLE,
                         "`expect` has `%s`, which names no binding", member->key);
    rx_json_point_at_key(&reader, member, error);
    rx_suggestion nearest = {.wanted = member->key};
    for (size_t i = 0; i < targets->count && i < MOST_SUGGESTED_NAMES; i++)
        rx_suggest(&nearest, targets->items[i].binding.name);
    rx_hint_nearest(judge->diagnostics, error, &nearest);
}

static void check_target(expectation *e, rx_table *builders, const target *found) {
    const rx_judge *judge = e->judge;
    rx_builder *b = rx_table_get_address(builders, found->function);
    if (!b) {
        b = RX_NEW(judge->arena, rx_builder);
        *b = rx_builder_beside(judge, found->function);
        rx_table_set_address(builders, judge->arena, found->function, b);
    }
    e->b = *b;
    e->binding = &found->binding;
    e->judgement = rx_table_get_address(&judge->model->verdict->judgements, found->function);
    rx_origin origin = rx_json_origin(e->json);
    origin.function = found->function->name;
    origin.binding = found->binding.name;
    rx_build_attempt(&e->b, &origin, compare, e);
}

void rx_check_expectations(const rx_judge *judge) {
    if (!judge->claims->expect)
        return;
    /* A name that is missing may belong to a binding that failed. */
    bool names_are_complete = true;
    for (size_t i = 0; i < judge->model->module->functions.count; i++)
        names_are_complete &= judge->model->module->functions.items[i]->body.result != NULL;
    target_list targets = list_targets(judge);
    if (judge->claims->expect->count * targets.count > RX_MAX_EXPECT_COMPARISONS)
        rx_throw(
            RX_CODE_LIMIT_EXCEEDED,
            "%zu keys of `expect` for %zu names pass the limit of %d comparisons; use patterns",
            judge->claims->expect->count, targets.count, RX_MAX_EXPECT_COMPARISONS);
    rx_table builders = {0};
    RX_JSON_EACH (member, judge->claims->expect) {
        expectation e = {judge, member};
        bool is_pattern = strchr(member->key, '*');
        for (size_t i = 0; i < targets.count; i++) {
            const char *name = targets.items[i].binding.name;
            if (is_pattern ? rx_name_matches(member->key, name) : strcmp(member->key, name) == 0)
                check_target(&e, &builders, &targets.items[i]);
        }
        if (!e.binding && names_are_complete)
            report_unknown(judge, member, &targets);
    }
}
