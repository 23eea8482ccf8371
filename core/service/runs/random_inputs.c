/* Made-up inputs. Symbols get the smallest values from 1 up that meet the assumptions and, if they
 * can, what the entry requires. Floats lie in [-1, 1). Integers are 0 or 1, which is valid as a
 * token, an index and a mask alike. */
#include "service/checks/verdict.h"
#include "service/runs/inputs.h"

/* ---- Choosing the symbols ---- */

/* Each is given up in turn, from the last, where no values meet them all. */
typedef enum wish { ASSUMED, POSITIVE_UNLESS_NEAR_ZERO, REQUIRED, POSITIVE, WISH_COUNT } wish;

typedef struct sizing {
    rx_arena *arena;
    const rx_model *model;
    rx_run_report *report;
    rx_table open; /* the parameters' symbols that have no value yet, by address */
    rx_dim_list conditions;
    size_t ends[WISH_COUNT]; /* of the conditions that each wish, with those before it, gives */
    /* Apart, so that requirements that nothing meets leave steps to meet the assumptions with. */
    rx_budget for_assumptions, for_requirements;
} sizing;

/* One on a symbol that only the run can know is left to the run. */
static void add_conditions(sizing *work, const rx_dim_list *conditions) {
    for (size_t i = 0; i < conditions->count; i++) {
        rx_dim_list symbols = {0};
        rx_dim_collect_symbols(conditions->items[i], work->arena, &symbols);
        bool of_params = true;
        for (size_t k = 0; k < symbols.count; k++)
            of_params = of_params && rx_table_get_address(&work->open, symbols.items[k]);
        if (of_params)
            RX_PUSH(work->arena, &work->conditions, conditions->items[i]);
    }
}

static void add_wish(sizing *work, wish which) {
    const rx_model *model = work->model;
    const rx_dim_list *symbols = &work->report->symbols, *near_zero = &model->verdict->near_zero;
    if (which == ASSUMED) {
        add_conditions(work, &model->verdict->assumptions);
    } else if (which == REQUIRED) {
        add_conditions(work, &model->conditions);
    } else {
        for (size_t i = 0; i < symbols->count; i++)
            if (rx_dim_is_listed(near_zero, symbols->items[i]) == (which == POSITIVE))
                RX_PUSH(work->arena, &work->conditions, rx_cond_at_least(symbols->items[i], 1));
    }
    work->ends[which] = work->conditions.count;
}

/* Gives values to `symbol` and to those that conditions link it with. */
static void choose_group(sizing *work, const rx_dim *symbol) {
    rx_arena *arena = work->arena;
    rx_example example = {0};
    bool found = false;
    for (int last = WISH_COUNT - 1; !found && last >= 0; last--) {
        rx_budget *budget = last >= REQUIRED ? &work->for_requirements : &work->for_assumptions;
        if (budget->steps <= 0)
            continue;
        rx_conds group =
            rx_with_related(arena, symbol, (rx_conds){work->conditions.items, work->ends[last]});
        found =
            rx_find_example(arena, (rx_conds){group.items + 1, group.count - 1}, budget, &example);
        if (!found)
            budget->steps -= (int64_t)(work->ends[last] * group.count / 8);
    }
    if (!found)
        rx_throw(RX_CODE_MISSING_INPUT, "no sizes for random inputs were found that meet `assume`; "
                                        "give them in `shapes`, or assume equalities");
    for (size_t i = 0; i < example.symbols.count; i++) {
        work->report->symbol_values[example.symbols.items[i]->value] = example.values[i];
        rx_table_set_address(&work->open, arena, example.symbols.items[i], NULL);
    }
}

/* The usual answer, which needs no search however many symbols there are. */
static bool choose_ones(const sizing *work) {
    const rx_run_report *report = work->report;
    int64_t holds = 1;
    for (size_t i = 0; i < report->symbols.count; i++)
        report->symbol_values[report->symbols.items[i]->value] = 1;
    for (size_t i = 0; holds && i < work->conditions.count; i++)
        if (!rx_dim_try_evaluate(work->conditions.items[i], report->symbol_values, &holds))
            holds = 0;
    for (size_t i = 0; !holds && i < report->symbols.count; i++)
        report->symbol_values[report->symbols.items[i]->value] = 0;
    return holds;
}

static void choose_symbols(const rx_call_space *space, const rx_model *model,
                           rx_run_report *report) {
    const rx_node_list *params = &model->entry->body.params;
    rx_dim_list *symbols = &report->symbols;
    sizing work = {space->arena, model, report, .for_assumptions = {RX_MAX_MODULE_PROOF_STEPS},
                   .for_requirements = {RX_MAX_MODULE_PROOF_STEPS / 4}};
    report->symbol_values = RX_NEW_ARRAY(space->arena, int64_t, model->module->dims.symbol_count);
    for (size_t i = 0; i < params->count; i++) {
        for (size_t k = 0; k < params->items[i]->define_count; k++) {
            const rx_dim *symbol = params->items[i]->defines[k];
            RX_PUSH(space->arena, symbols, symbol);
            rx_table_set_address(&work.open, space->arena, symbol, symbol);
        }
    }
    for (wish which = ASSUMED; which < WISH_COUNT; which++)
        add_wish(&work, which);
    if (choose_ones(&work))
        return;
    for (size_t i = 0; i < symbols->count; i++)
        if (rx_table_get_address(&work.open, symbols->items[i]))
            choose_group(&work, symbols->items[i]);
}

/* ---- Making the values ---- */

typedef struct maker {
    const rx_call_space *space;
    const int64_t *symbols;
    const rx_node *param;
    uint64_t state;
} maker;

static uint64_t next_bits(maker *work) {
    work->state += UINT64_C(0x9e3779b97f4a7c15);
    return rx_hash_mix(rx_hash_mix(0, work->state ^ work->state >> 31), work->state);
}

static void fill(maker *work, const rx_tensor *tensor) {
    size_t size = rx_dtype_size(tensor->dtype);
    bool floats = rx_dtype_is(tensor->dtype, RX_FLOATS);
    int64_t count = rx_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = next_bits(work) >> 40;
        char *element = (char *)tensor->data + (size_t)i * size;
        if (tensor->dtype == RX_FLOAT8_E8M0FNU) /* which has only positive values */
            rx_store_double(tensor->dtype, element, (double)(bits + 1) * 0x1p-24);
        else if (tensor->dtype == RX_FLOAT32)
            *(float *)element = (float)bits * 0x1p-23f - 1;
        else
            rx_store_double(tensor->dtype, element,
                            floats ? (double)bits * 0x1p-23 - 1 : (double)(bits & 1));
    }
}

static rx_value *make_value(maker *work, const rx_type *type) {
    const rx_call_space *space = work->space;
    const int64_t *symbols = work->symbols;
    rx_value *value = RX_NEW(space->arena, rx_value);
    if (type->kind == RX_TYPE_TUPLE) {
        value->kind = RX_VALUE_TUPLE;
        value->field_count = type->field_count;
        value->fields = RX_NEW_ARRAY(space->arena, rx_value *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            value->fields[i] = make_value(work, type->fields[i]);
        return value;
    }
    bool is_shape = type->kind == RX_TYPE_SHAPE;
    if (!rx_has_rank(type) || (!is_shape && type->dtype == RX_DTYPE_UNKNOWN))
        rx_throw(RX_CODE_MISSING_INPUT,
                 "no random value can be made for `%s` (%s); give its dtype and rank in `shapes`",
                 work->param->name, rx_type_string(space->arena, work->param->type));
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = rx_dim_evaluate(type->shape[axis], symbols);
    value->tensor = rx_tensor_of(type->dtype, type->rank, shape);
    value->kind = is_shape                     ? RX_VALUE_SHAPE
                  : type->kind == RX_TYPE_PRIM ? RX_VALUE_PRIM
                                               : RX_VALUE_TENSOR;
    if (is_shape)
        return value;
    /* From the pool, so that the limit on a run's tensors holds for these too. */
    value->tensor.data = rx_pool_take(space->cpu->pool, rx_tensor_bytes(&value->tensor))->data;
    fill(work, &value->tensor);
    for (int64_t i = 0; type->values && i < rx_tensor_count(&value->tensor); i++)
        rx_store_int(type->dtype, rx_tensor_element(&value->tensor, i),
                     rx_dim_evaluate(type->values[i], symbols));
    return value;
}

void rx_make_random_inputs(const rx_call_space *space, const rx_model *model, uint64_t seed,
                           rx_run_report *report, rx_value **values) {
    const rx_node_list *params = &model->entry->body.params;
    choose_symbols(space, model, report);
    maker work = {space, report->symbol_values, .state = seed};
    for (size_t i = 0; i < params->count; i++) {
        work.param = params->items[i];
        values[i] = make_value(&work, work.param->type);
    }
}
