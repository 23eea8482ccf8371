/* Operator calls. A bare number or array becomes what the operator takes in its place, which may
 * depend on the other arguments, so those are read first. */
#include <string.h>

#include "formats/json/values.h"
#include "formats/module/function_reader.h"
#include "ops/registry.h"
#include "ops/toolkit/sharding.h"

#define SHARES_DTYPE (RX_SAME_DTYPE | RX_PEER_DTYPE)

typedef struct call_job {
    rx_function_reader *reader;
    const rx_json *json;
    const rx_op *op;
    rx_node **args;
    size_t count;
    rx_call_parts parts;
    const rx_json *literal; /* that is being read */
} call_job;

/* A literal looks at no more of the other arguments, or many literals would take quadratic time. */
#define MOST_PEERS 16

static const rx_param any_param = {.kind = RX_TAKES_ANY};

static const rx_param *param_at(const call_job *call, size_t index) {
    const rx_param *param = call->op ? rx_op_param(call->op, index) : NULL;
    return param ? param : &any_param;
}

static bool takes_tensor(const rx_param *param) {
    return param->kind == RX_TAKES_TENSOR || param->kind == RX_TAKES_OPERAND;
}

static bool allows(const rx_param *param, rx_dtype dtype) {
    return rx_dtype_is(dtype, param->dtypes ? param->dtypes : RX_ALL_DTYPES);
}

/* Whether it is a string for a dimension, such as "n + 1", in a place where one can stand. */
static bool is_bare_dimension(const rx_function_reader *reader, const rx_json *json) {
    const char *text = rx_json_string(json);
    if (!text || rx_table_get(&reader->variables, text))
        return false;
    return rx_is_symbol_name(text) ? rx_find_symbol(&reader->b, text) != NULL
                                   : strpbrk(text, "+-*/%(") != NULL;
}

static bool is_literal(const call_job *call, const rx_json *json) {
    return json->kind == RX_JSON_ARRAY || rx_is_bare_scalar(call->reader, json) ||
           (param_at(call, json->index)->kind == RX_TAKES_PRIM &&
            is_bare_dimension(call->reader, json));
}

static bool starts_with_scalar(const rx_function_reader *reader, const rx_json *json) {
    while (json && json->kind == RX_JSON_ARRAY && !json->bulk)
        json = rx_json_first(json);
    return !json || json->bulk || rx_is_bare_scalar(reader, json);
}

/* The argument whose dtype the literal must share; a tensor if there is one. */
static const rx_node *same_dtype_peer(const call_job *call) {
    const rx_node *peer = NULL;
    for (size_t i = 0; i < call->count && i < MOST_PEERS; i++) {
        const rx_node *arg = call->args[i];
        if (arg && (param_at(call, i)->flags & SHARES_DTYPE) &&
            (!peer || peer->type->kind == RX_TYPE_PRIM))
            peer = arg;
    }
    return peer;
}

/* Among literals that must share a dtype, one float makes all floats. */
static rx_dtype natural_dtype(const call_job *call, const rx_param *param) {
    rx_dtype dtype = rx_json_natural_dtype(call->literal);
    const rx_json *other =
        param->flags & SHARES_DTYPE ? rx_json_first(call->literal->parent) : NULL;
    for (; other && other->index < MOST_PEERS; other = rx_json_next(other))
        if ((param_at(call, other->index)->flags & SHARES_DTYPE) && is_literal(call, other) &&
            rx_json_natural_dtype(other) == RX_FLOAT32)
            dtype = RX_FLOAT32;
    return dtype;
}

/* For a literal without a peer: the first argument's dtype, the `dtype` attribute, or its own. */
static rx_dtype free_dtype(const call_job *call, const rx_param *param) {
    rx_dtype natural = natural_dtype(call, param);
    if (param->dtypes && !(param->dtypes & RX_FLOATS))
        return allows(param, natural) || !allows(param, RX_INT64) ? natural : RX_INT64;
    const char *named = rx_json_string(rx_json_get(rx_json_get(call->json, "attrs"), "dtype"));
    rx_dtype suggested = named ? rx_dtype_named(named) : RX_DTYPE_UNKNOWN;
    if (!named && call->args[0] && param_at(call, 0)->dtypes != RX_BOOLS)
        suggested = call->args[0]->type->dtype;
    bool holds_it = rx_dtype_is(suggested, RX_FLOATS) || natural != RX_FLOAT32;
    if (rx_dtype_executes(suggested) && suggested != RX_BOOL && allows(param, suggested) &&
        holds_it)
        return suggested;
    return allows(param, natural) ? natural : RX_FLOAT32;
}

static rx_node *build_constant(rx_function_reader *reader, const rx_json *json, rx_dtype dtype) {
    rx_tensor tensor = rx_json_read_elements(&reader->types.json, json, dtype);
    return rx_build_const(&reader->b, &tensor);
}

static rx_node *read_tensor_literal(const call_job *call, const rx_param *param) {
    const rx_node *peer = param->flags & SHARES_DTYPE ? same_dtype_peer(call) : NULL;
    rx_dtype dtype = peer ? peer->type->dtype : free_dtype(call, param);
    bool may_be_prim = param->kind == RX_TAKES_OPERAND && call->literal->kind != RX_JSON_ARRAY;
    if (peer && may_be_prim && (peer->type->kind == RX_TYPE_PRIM || dtype == RX_DTYPE_UNKNOWN))
        return rx_read_prim(call->reader, call->literal, dtype);
    return build_constant(call->reader, call->literal, dtype);
}

/* A tuple of tensors, whose bare items take the dtype of the others. */
static rx_node *read_tensors(rx_function_reader *reader, const rx_json *json,
                             const rx_param *param) {
    rx_node **fields = RX_NEW_ARRAY(reader->b.arena, rx_node *, json->count);
    rx_dtype dtype = RX_DTYPE_UNKNOWN;
    bool sound = true;
    RX_JSON_EACH (item, json) {
        if (starts_with_scalar(reader, item))
            continue;
        const rx_node *field = fields[item->index] = rx_try_expression(reader, item);
        sound &= field != NULL;
        if (field && allows(param, field->type->dtype))
            dtype = field->type->dtype;
    }
    if (!sound)
        rx_abandon();
    RX_JSON_EACH (item, json)
        if (!fields[item->index])
            fields[item->index] = build_constant(reader, item, dtype);
    return rx_build_tuple(&reader->b, (rx_nodes){fields, json->count});
}

static rx_node *read_integer_prim(rx_function_reader *reader, const rx_json *json) {
    bool bare = json->kind == RX_JSON_NUMBER || is_bare_dimension(reader, json);
    rx_node *node = bare ? rx_read_prim(reader, json, RX_INT64) : rx_try_expression(reader, json);
    if (!node)
        rx_abandon();
    return node;
}

static rx_node *read_integer_prims(rx_function_reader *reader, const rx_json *json) {
    if (json->kind != RX_JSON_ARRAY)
        return rx_build_tuple(&reader->b, RX_ARGS(read_integer_prim(reader, json)));
    rx_node **fields = RX_NEW_ARRAY(reader->b.arena, rx_node *, json->count);
    RX_JSON_EACH (item, json)
        fields[item->index] = read_integer_prim(reader, item);
    return rx_build_tuple(&reader->b, (rx_nodes){fields, json->count});
}

static rx_dtype prim_dtype(const rx_param *param, const rx_json *json) {
    bool number = json->kind == RX_JSON_NUMBER;
    if (number && !allows(param, RX_FLOAT64) && allows(param, RX_INT64))
        return RX_INT64;
    return number && param->dtypes == RX_FLOATS ? RX_FLOAT64 : RX_DTYPE_UNKNOWN;
}

static rx_node *read_literal(const call_job *call, const rx_param *param) {
    rx_function_reader *reader = call->reader;
    const rx_json *json = call->literal;
    bool array = json->kind == RX_JSON_ARRAY;
    if (takes_tensor(param) && starts_with_scalar(reader, json))
        return read_tensor_literal(call, param);
    if (param->kind == RX_TAKES_TENSORS && array)
        return read_tensors(reader, json, param);
    if (param->kind == RX_TAKES_PRIMS)
        return read_integer_prims(reader, json);
    if (param->kind == RX_TAKES_SHAPE && array)
        return rx_read_shape(reader, json);
    if (param->kind == RX_TAKES_SHAPE) {
        const rx_dim *extent = rx_json_read_dim(&reader->types, json);
        return rx_build_shape(&reader->b, 1, &extent);
    }
    if (array)
        return rx_build_tuple(&reader->b, rx_read_expressions(reader, json));
    return rx_read_prim(reader, json, prim_dtype(param, json));
}

static void read_literal_argument(void *argument) {
    call_job *call = argument;
    size_t index = call->literal->index;
    call->args[index] = read_literal(call, param_at(call, index));
}

static bool read_arguments(call_job *call, const rx_json *args) {
    bool sound = true;
    RX_JSON_EACH (arg, args) {
        bool left_out =
            arg->kind == RX_JSON_NULL && (param_at(call, arg->index)->flags & RX_OPTIONAL);
        if (!left_out && !is_literal(call, arg))
            sound &= (call->args[arg->index] = rx_try_expression(call->reader, arg)) != NULL;
    }
    bool peers_known = sound;
    RX_JSON_EACH (arg, call->op ? args : NULL) {
        call->literal = arg;
        if (is_literal(call, arg) && (peers_known || !takes_tensor(param_at(call, arg->index))))
            sound &= rx_attempt_at(call->reader, arg, read_literal_argument, call);
    }
    return sound;
}

static void find_operator(void *argument) {
    call_job *call = argument;
    rx_function_reader *reader = call->reader;
    call->op = rx_expect_op(
        &reader->b, rx_json_expect_string(&reader->types.json, rx_json_get(call->json, "op")));
}

static void read_sinfo_args(call_job *call, const rx_json *json) {
    rx_function_reader *reader = call->reader;
    size_t count = rx_json_expect(&reader->types.json, json, RX_JSON_ARRAY)->count;
    const rx_type **types = RX_NEW_ARRAY(reader->b.arena, const rx_type *, count);
    RX_JSON_EACH (item, json)
        types[item->index] = rx_json_read_type(&reader->types, item);
    call->parts.sinfo_args = types;
    call->parts.sinfo_count = count;
}

rx_node *rx_read_operator_call(rx_function_reader *reader, const rx_json *json) {
    const char *name = rx_json_string(rx_json_get(json, "op"));
    call_job call = {reader, json, name ? rx_find_op(name) : NULL};
    if (!call.op && reader->b.diagnostics->dropped)
        rx_abandon();
    if (!call.op)
        rx_attempt_at(reader, rx_json_get(json, "op"), find_operator, &call);
    const rx_json *args = rx_json_given(json, "args");
    call.count = args ? rx_json_expect(&reader->types.json, args, RX_JSON_ARRAY)->count : 0;
    call.args = RX_NEW_ARRAY(reader->b.arena, rx_node *, call.count);
    bool sound = read_arguments(&call, args);
    if (!call.op)
        rx_abandon();
    call.parts.args = (rx_nodes){call.args, call.count};
    call.parts.attrs = rx_read_attrs(reader, call.op, rx_json_given(json, "attrs"));
    if (rx_json_given(json, "sinfo_args"))
        read_sinfo_args(&call, rx_json_get(json, "sinfo_args"));
    if (!sound)
        rx_abandon();
    return rx_build_op_on_dtensors(&reader->b, call.op, call.parts);
}
