/* Whatever this writes can be read back. Reading infers the types again, but would make up other
 * names for run-time dimensions, so a match_cast gives those the names that later nodes use. */
#include <string.h>

#include "formats/json/attrs.h"
#include "formats/json/module.h"
#include "formats/json/naming.h"
#include "formats/json/struct_info.h"
#include "formats/json/values.h"
#include "formats/json/writer.h"

typedef struct module_writer {
    rx_text *out;
    rx_cpu *cpu;
    rx_module_detail detail;
    rx_naming naming;
} module_writer;

static void put_members(module_writer *writer, const rx_node *node);
static void put_block(module_writer *writer, const rx_block *block, const char *const *stand_ins);

static void put_type(module_writer *writer, const rx_type *type, bool with_values) {
    rx_json_put_type(&(rx_type_writer){writer->out, writer->naming.names, with_values}, type);
}

static void put_inline(module_writer *writer, const rx_node *node) {
    rx_json_open(writer->out, '{');
    put_members(writer, node);
    rx_json_close(writer->out, '}');
}

static void put_expression(module_writer *writer, const rx_node *node) {
    if (node && writer->naming.names[node->id])
        rx_json_put_string(writer->out, writer->naming.names[node->id]);
    else if (!node || node->kind == RX_NODE_NULL)
        rx_json_put_null(writer->out);
    else if (node->kind == RX_NODE_ALIAS)
        put_expression(writer, node->args[0]);
    else
        put_inline(writer, node);
}

static void put_operand(module_writer *writer, const char *key, const rx_node *node) {
    rx_json_key(writer->out, key);
    put_expression(writer, node);
}

static void put_args(module_writer *writer, const char *key, const rx_node *node, size_t first) {
    size_t end = node->arg_count;
    while (end > first && !node->args[end - 1])
        end--;
    rx_json_open_member(writer->out, key, '[');
    for (size_t i = first; i < end; i++)
        put_expression(writer, node->args[i]);
    rx_json_close(writer->out, ']');
}

static void put_attrs(rx_text *out, const rx_node *call) {
    bool opened = false;
    for (size_t i = 0; i < rx_op_attr_count(call->op); i++) {
        const rx_attr_spec *spec = &call->op->attrs[i];
        if (rx_attr_equal(&call->attrs[i], &spec->fallback))
            continue;
        if (!opened)
            rx_json_open_member(out, "attrs", '{');
        opened = true;
        rx_json_key(out, spec->name);
        rx_json_put_attr(out, &call->attrs[i]);
    }
    if (opened)
        rx_json_close(out, '}');
}

static void put_sinfo_args(module_writer *writer, const rx_type *const *types, size_t count) {
    if (count == 0)
        return;
    rx_json_open_member(writer->out, "sinfo_args", '[');
    for (size_t i = 0; i < count; i++)
        put_type(writer, types[i], false);
    rx_json_close(writer->out, ']');
}

static const rx_dim *unless_defined_by(void *argument, const rx_dim *dim) {
    const rx_node *node = argument;
    for (size_t i = 0; i < node->define_count; i++)
        if (node->defines[i] == dim)
            return NULL;
    return dim;
}

static void put_call(module_writer *writer, const rx_node *node) {
    put_operand(writer, "call", node->args[0]);
    put_args(writer, "args", node, 1);
    const rx_type *callee = node->args[0]->type;
    if (callee->kind == RX_TYPE_FUNC && !callee->any_params)
        return;
    const rx_type *result =
        rx_type_map_dims(writer->out->arena, node->type, unless_defined_by, (void *)node);
    put_sinfo_args(writer, &result, 1);
}

static void put_constant(module_writer *writer, const rx_node *node) {
    rx_tensor tensor = *node->tensor;
    bool large = rx_tensor_count(&tensor) > RX_SMALL_CONSTANT;
    if (large && writer->detail == RX_WITH_TYPES)
        tensor.data = NULL;
    rx_json_open_member(writer->out, "const", '{');
    rx_json_put_tensor_members(writer->out, writer->cpu, &tensor, large);
    rx_json_close(writer->out, '}');
}

static void put_prim(rx_text *out, const rx_node *node) {
    const rx_type *type = node->type;
    rx_json_key(out, "prim");
    if (rx_dtype_is(type->dtype, RX_FLOATS))
        rx_json_put_double(out, node->real);
    else if (type->dtype == RX_BOOL && rx_dim_is_int(type->values[0]))
        rx_json_put_bool(out, type->values[0]->value != 0);
    else
        rx_json_put_dim(out, type->values[0]);
    rx_json_string_member(out, "dtype", rx_dtype_name(type->dtype));
}

static void put_branch(module_writer *writer, const rx_node *node) {
    put_operand(writer, "if", node->args[0]);
    for (int i = 0; i < 2; i++) {
        rx_json_open_member(writer->out, i ? "else" : "then", '{');
        put_block(writer, node->blocks[i], NULL);
        rx_json_close(writer->out, '}');
    }
}

/* A parameter that defines symbols arrives under a stand-in name, and is cast to its own. */
static void put_loop(module_writer *writer, const rx_node *node) {
    const rx_node_list *params = &node->blocks[0]->params;
    const char **stand_ins = RX_NEW_ARRAY(writer->out->arena, const char *, params->count);
    rx_json_open_member(writer->out, "loop", '{');
    rx_json_open_member(writer->out, "params", '[');
    for (size_t i = 0; i < params->count; i++) {
        const rx_node *param = params->items[i];
        stand_ins[i] = param->define_count ? rx_spare_name(&writer->naming) : NULL;
        rx_json_put_string(writer->out,
                           stand_ins[i] ? stand_ins[i] : writer->naming.names[param->id]);
    }
    rx_json_close(writer->out, ']');
    put_block(writer, node->blocks[0], stand_ins);
    rx_json_close(writer->out, '}');
    put_operand(writer, "limit", node->args[0]);
    put_operand(writer, "while", node->args[1]);
    put_args(writer, "carried", node, 2);
}

static void put_alias(module_writer *writer, const rx_node *node) {
    const rx_node *target = node->args[0];
    if (writer->naming.names[target->id])
        put_operand(writer, "var", target);
    else
        put_members(writer, target);
}

static void put_cast_type(module_writer *writer, const rx_node *node) {
    rx_json_key(writer->out, "struct_info");
    put_type(writer, node->type, node->define_count > 0);
}

static void put_members(module_writer *writer, const rx_node *node) {
    rx_text *out = writer->out;
    switch (node->kind) {
    case RX_NODE_CONST:
        put_constant(writer, node);
        break;
    case RX_NODE_SHAPE:
        rx_json_key(out, "shape");
        rx_json_put_dims(out, node->type->shape, (size_t)node->type->rank);
        break;
    case RX_NODE_PRIM:
        put_prim(out, node);
        break;
    case RX_NODE_STRING:
    case RX_NODE_EXTERN:
        rx_json_string_member(out, node->kind == RX_NODE_STRING ? "string" : "extern",
                              node->string);
        break;
    case RX_NODE_DTYPE:
        rx_json_string_member(out, "dtype", rx_dtype_name(node->dtype));
        break;
    case RX_NODE_NULL:
        put_operand(writer, "var", NULL);
        break;
    case RX_NODE_GLOBAL:
        rx_json_string_member(out, "global", node->function->name);
        break;
    case RX_NODE_ALIAS:
        put_alias(writer, node);
        break;
    case RX_NODE_TUPLE:
        put_args(writer, "tuple", node, 0);
        break;
    case RX_NODE_GET:
        put_operand(writer, "get", node->args[0]);
        rx_json_int_member(out, "index", (int64_t)node->index);
        break;
    case RX_NODE_OP:
        rx_json_string_member(out, "op", node->op->name);
        put_args(writer, "args", node, 0);
        put_attrs(out, node);
        put_sinfo_args(writer, node->sinfo_args, node->sinfo_count);
        break;
    case RX_NODE_CALL:
        put_call(writer, node);
        break;
    case RX_NODE_MATCH_CAST:
        put_operand(writer, "match_cast", node->args[0]);
        put_cast_type(writer, node);
        break;
    case RX_NODE_IF:
        put_branch(writer, node);
        break;
    case RX_NODE_LOOP:
        put_loop(writer, node);
        break;
    default:
        rx_throw(RX_CODE_INTERNAL_ERROR, "a node is used outside the block that defines it");
    }
}

static void put_requirement(rx_text *out, const rx_check *check) {
    rx_json_open(out, '{');
    rx_json_open_member(out, "require", '"');
    rx_dim_print(out, check->condition);
    rx_json_close(out, '"');
    rx_json_string_member(out, "code", rx_code_name(check->code));
    rx_json_string_member(out, "message", check->message);
    rx_json_close(out, '}');
}

static void put_binding(module_writer *writer, const rx_node *node, const char *stand_in) {
    rx_text *out = writer->out;
    rx_json_open(out, '{');
    rx_json_string_member(out, "let", writer->naming.names[node->id]);
    if (node->kind == RX_NODE_MATCH_CAST) {
        put_members(writer, node);
    } else if (node->define_count > 0) {
        rx_json_key(out, "match_cast");
        if (stand_in)
            rx_json_put_string(out, stand_in);
        else
            put_inline(writer, node);
        put_cast_type(writer, node);
    } else {
        put_members(writer, node);
        if (writer->detail == RX_WITH_TYPES)
            put_cast_type(writer, node);
    }
    rx_json_close(out, '}');
}

static void put_block(module_writer *writer, const rx_block *block, const char *const *stand_ins) {
    rx_json_open_member(writer->out, "body", '[');
    for (size_t i = 0; stand_ins && i < block->params.count; i++)
        if (stand_ins[i])
            put_binding(writer, block->params.items[i], stand_ins[i]);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (node->kind == RX_NODE_CHECK)
            put_requirement(writer->out, &node->check);
        else if (rx_needs_binding(&writer->naming, node))
            put_binding(writer, node, NULL);
    }
    rx_json_close(writer->out, ']');
    if (block->result)
        put_operand(writer, "return", block->result);
}

static void put_param(module_writer *writer, const rx_node *param) {
    const char *name = writer->naming.names[param->id];
    const rx_type *type = param->type;
    bool is_own_symbol = type->kind == RX_TYPE_PRIM && type->values && type->values[0]->name &&
                         strcmp(type->values[0]->name, name) == 0;
    rx_json_open(writer->out, '{');
    rx_json_string_member(writer->out, "name", name);
    rx_json_key(writer->out, "struct_info");
    put_type(writer, type, !is_own_symbol);
    rx_json_close(writer->out, '}');
}

static void put_ranges(rx_text *out, const rx_function *function) {
    if (function->ranges.count == 0)
        return;
    rx_json_open_member(out, "ranges", '{');
    for (size_t i = 0; i < function->ranges.count; i++) {
        const rx_declared_range *range = &function->ranges.items[i];
        rx_json_open_member(out, range->symbol->name, '[');
        rx_json_put_int(out, range->low);
        if (range->high < INT64_MAX)
            rx_json_put_int(out, range->high);
        else
            rx_json_put_null(out);
        rx_json_close(out, ']');
    }
    rx_json_close(out, '}');
}

static void put_output_keys(rx_text *out, const rx_function *function) {
    rx_table written = {0};
    for (size_t i = 0; i < function->output_count; i++) {
        const char *name = function->output_names[i];
        const rx_tensor *keys = rx_table_get(&function->output_keys, name);
        if (!keys || rx_table_get(&written, name))
            continue;
        if (written.count == 0)
            rx_json_open_member(out, "keys", '{');
        rx_table_set(&written, out->arena, name, name);
        rx_json_key(out, name);
        rx_json_put_flat(out, keys);
    }
    if (written.count > 0)
        rx_json_close(out, '}');
}

static void put_function(module_writer *writer, const rx_function *function) {
    rx_text *out = writer->out;
    rx_name_function(&writer->naming, function);
    rx_json_open_member(out, function->name, '{');
    rx_json_open_member(out, "params", '[');
    for (size_t i = 0; i < function->body.params.count; i++)
        put_param(writer, function->body.params.items[i]);
    rx_json_close(out, ']');
    if (function->loops) {
        rx_json_string_member(out, "kind", "loops");
        rx_json_key(out, "body");
        rx_json_put_tree(out, function->loops);
    } else {
        put_block(writer, &function->body, NULL);
    }
    if (function->declared_result) {
        rx_json_key(out, "return_struct_info");
        put_type(writer, function->declared_result, false);
    }
    if (!function->pure)
        rx_json_bool_member(out, "pure", false);
    if (function->gradient)
        rx_json_string_member(out, "gradient", function->gradient);
    put_ranges(out, function);
    if (function->output_count) {
        rx_json_key(out, "outputs");
        rx_json_put_strings(out, function->output_names, function->output_count);
    }
    put_output_keys(out, function);
    rx_json_close(out, '}');
}

void rx_json_put_module(rx_text *out, rx_cpu *cpu, const rx_module *module,
                        rx_module_detail detail) {
    module_writer writer = {out, cpu, detail, rx_naming_for(out->arena, module)};
    rx_json_open(out, '{');
    rx_json_int_member(out, "format", 1);
    rx_json_open_member(out, "functions", '{');
    for (size_t i = 0; i < module->functions.count; i++)
        put_function(&writer, module->functions.items[i]);
    rx_json_close(out, '}');
    rx_json_close(out, '}');
}
