/* Made-up inputs. Symbols get the smallest values from 1 up that meet the assumptions and, if they
 * can, what the entry requires. Floats lie in [-1, 1). Integers are 0 or 1, which is valid as a
 * token, an index and a mask alike. */
#include <stdlib.h>
#include <string.h>

#include "service/run.h"

#define LARGEST_COUNTED 8192
/* Values that one search may try: some tenths of a second. */
#define MOST_TRIALS 2000000
/* The search recurses over symbols; any further ones stay 1. */
#define MOST_SEARCHED_SYMBOLS 1024

/* What must hold once a symbol, and those before it, have their values. */
typedef struct unknown {
    rx_dim_list conditions;
    RX_VECTOR(int64_t) landmarks; /* values past the counted ones that a condition mentions */
} unknown;

typedef struct search {
    rx_job *job;
    rx_dim_list symbols;
    rx_table positions; /* from a symbol's name to its slot in `symbols` */
    unknown *unknowns;
    int64_t *values;
    long trials;
} search;

/* ---- Choosing the symbols ---- */

static void add_landmarks(search *work, unknown *last, const rx_dim *dim) {
    int64_t constant = dim->kind == RX_DIM_SUM && dim->value > INT64_MIN ? llabs(dim->value) : 0;
    if (constant > LARGEST_COUNTED)
        RX_PUSH(&work->job->arena, &last->landmarks, constant);
    for (size_t i = 0; i < dim->count; i++)
        add_landmarks(work, last, dim->operands[i]);
}

/* One on a symbol that only the run can know is left to the run. */
static void add_condition(search *work, const rx_cond *condition) {
    if (condition->kind == RX_COND_AND) {
        for (size_t i = 0; i < condition->count; i++)
            add_condition(work, condition->operands[i]);
        return;
    }
    rx_dim_list symbols = {0};
    rx_dim_collect_symbols(condition, &work->job->arena, &symbols);
    unknown *last = NULL;
    for (size_t i = 0; i < symbols.count; i++) {
        const rx_dim **slot = rx_table_get(&work->positions, symbols.items[i]->name);
        if (!slot)
            return;
        unknown *own = &work->unknowns[slot - work->symbols.items];
        last = last && last > own ? last : own;
    }
    if (last) {
        RX_PUSH(&work->job->arena, &last->conditions, condition);
        add_landmarks(work, last, condition);
    }
}

static bool solve_from(search *work, size_t position);

static bool try_value(search *work, size_t position, int64_t value) {
    const rx_dim_list *conditions = &work->unknowns[position].conditions;
    work->values[work->symbols.items[position]->value] = value;
    work->trials += 1 + (long)conditions->count / 16;
    int64_t holds;
    for (size_t i = 0; i < conditions->count; i++)
        if (!rx_dim_try_evaluate(conditions->items[i], work->values, &holds) || !holds)
            return false;
    return solve_from(work, position + 1);
}

static bool solve_from(search *work, size_t position) {
    if (position == work->symbols.count || position == MOST_SEARCHED_SYMBOLS)
        return true;
    const unknown *own = &work->unknowns[position];
    for (int64_t value = 1; value <= LARGEST_COUNTED && work->trials < MOST_TRIALS; value++)
        if (try_value(work, position, value))
            return true;
    for (size_t i = 0; i < own->landmarks.count && work->trials < MOST_TRIALS; i++)
        if (try_value(work, position, own->landmarks.items[i]))
            return true;
    return work->trials < MOST_TRIALS && try_value(work, position, 0);
}

static const rx_dim *param_symbol(void *argument, const char *name) {
    search *work = argument;
    const rx_dim **slot = rx_table_get(&work->positions, name);
    return slot ? *slot : rx_dim_symbol(&work->job->model->module->dims, name, 0);
}

static bool solve(search *work, bool with_requirements) {
    rx_job *job = work->job;
    rx_model *model = job->model;
    work->unknowns = RX_NEW_ARRAY(&job->arena, unknown, work->symbols.count);
    work->trials = 0;
    const rx_json *assumptions[] = {job->options.assume, model->stored.assume};
    for (size_t i = 0; i < RX_COUNT_OF(assumptions); i++)
        RX_EACH_STRING (text, assumptions[i])
            add_condition(work, rx_cond_parse(&model->module->dims, rx_json_string(text),
                                              param_symbol, work));
    for (size_t i = 0; with_requirements && i < model->conditions.count; i++)
        add_condition(work, model->conditions.items[i]);
    for (size_t i = 0; i < work->symbols.count; i++)
        work->values[work->symbols.items[i]->value] = 1;
    return solve_from(work, 0);
}

static void choose_symbols(rx_job *job) {
    const rx_node_list *params = &job->model->entry->body.params;
    search work = {job};
    for (size_t i = 0; i < params->count; i++)
        for (size_t j = 0; j < params->items[i]->define_count; j++)
            RX_PUSH(&job->arena, &work.symbols, params->items[i]->defines[j]);
    for (size_t i = 0; i < work.symbols.count; i++)
        rx_table_set(&work.positions, &job->arena, work.symbols.items[i]->name,
                     &work.symbols.items[i]);
    work.values = RX_NEW_ARRAY(&job->arena, int64_t, job->model->module->dims.symbol_count);
    if (!solve(&work, true) && !solve(&work, false))
        rx_throw(RX_CODE_MISSING_INPUT, "no sizes for random inputs were found that meet `assume`; "
                                        "give them in `shapes`, or assume equalities");
    job->report->symbols = work.symbols;
    job->report->symbol_values = work.values;
}

/* ---- Making the values ---- */

typedef struct maker {
    rx_job *job;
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
        if (tensor->dtype == RX_FLOAT32)
            *(float *)element = (float)bits * 0x1p-23f - 1;
        else
            rx_store_double(tensor->dtype, element,
                            floats ? (double)bits * 0x1p-23 - 1 : (double)(bits & 1));
    }
}

static rx_value *make_value(maker *work, const rx_type *type) {
    rx_job *job = work->job;
    const int64_t *symbols = job->report->symbol_values;
    rx_value *value = RX_NEW(&job->arena, rx_value);
    if (type->kind == RX_TYPE_TUPLE) {
        value->kind = RX_VALUE_TUPLE;
        value->field_count = type->field_count;
        value->fields = RX_NEW_ARRAY(&job->arena, rx_value *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            value->fields[i] = make_value(work, type->fields[i]);
        return value;
    }
    bool is_shape = type->kind == RX_TYPE_SHAPE;
    if (!rx_has_rank(type) || (!is_shape && !rx_dtype_executes(type->dtype)))
        rx_throw(RX_CODE_MISSING_INPUT,
                 "no random value can be made for `%s` (%s); give its dtype and rank in `shapes`",
                 work->param->name, rx_type_string(&job->arena, work->param->type));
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
    value->tensor.data = rx_pool_take(job->cpu.pool, rx_tensor_bytes(&value->tensor))->data;
    fill(work, &value->tensor);
    for (int64_t i = 0; type->values && i < rx_tensor_count(&value->tensor); i++)
        rx_store_int(type->dtype, rx_tensor_element(&value->tensor, i),
                     rx_dim_evaluate(type->values[i], symbols));
    return value;
}

void rx_make_random_inputs(rx_job *job, rx_value **values) {
    const rx_node_list *params = &job->model->entry->body.params;
    choose_symbols(job);
    maker work = {job, .state = (uint64_t)rx_option_int(job->options.seed, 0)};
    for (size_t i = 0; i < params->count; i++) {
        work.param = params->items[i];
        values[i] = make_value(&work, work.param->type);
    }
}
