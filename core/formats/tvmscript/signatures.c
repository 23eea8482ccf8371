#include "formats/tvmscript/signatures.h"

#include <string.h>

#include "formats/json/json.h"

#define CONVOLUTION                                                                                \
    "data weight strides padding dilation groups data_layout kernel_layout out_layout out_dtype"

/* The operators for which Python's function has another order than ours, or lacks something. */
static const char *const signatures[][2] = {
    {"argsort", "data axis descending dtype"},
    {"call_tir", "gvar args ty_args tir_vars"},
    {"call_tir_inplace", "gvar args inplace_indices ty_args tir_vars"},
    {"call_tir_with_grad", "gvar args ty_args te_grad_name te_grad_kwargs tir_vars"},
    {"ccl.allgather", "x num_workers in_group"},
    {"ccl.allreduce", "x op_type in_group"},
    {"dequantize", "data scale zero_point axis out_dtype"},
    {"dist.redistribute_replica_to_shard", "input num_workers axis"},
    {"nn.attention", "query key value bias scale causal_mask window_size"},
    {"nn.attention_var_len", "query key value seqstart_q max_seqlen_q seqstart_k max_seqlen_k "
                             "scale causal_mask window_size"},
    {"nn.conv1d", CONVOLUTION},
    {"nn.conv2d", CONVOLUTION},
    {"nn.conv3d", CONVOLUTION},
    {"print", "values format"},
    {"assert_op", "condition values format"},
    {"quantize", "data scale zero_point axis out_dtype"},
    {"reshape", "x shape"},
    {"vision.non_max_suppression",
     "data valid_count indices max_output_size iou_threshold force_suppress top_k coord_start "
     "score_index id_index return_indices invalid_to_bottom soft_nms_sigma score_threshold"},
    {"vision.roi_align", "data rois pooled_size spatial_scale sample_ratio aligned layout mode"},
};

rx_signature rx_own_signature(rx_arena *arena, const rx_op *op) {
    rx_signature names = {0};
    for (const rx_param *param = op->params; param && param->name; param++)
        RX_PUSH(arena, &names, param->name);
    for (const rx_attr_spec *spec = op->attrs; spec && spec->name; spec++)
        RX_PUSH(arena, &names, spec->name);
    if (op->flags & RX_OP_TAKES_SINFO)
        RX_PUSH(arena, &names, RX_RESULT_TYPES);
    return names;
}

rx_signature rx_python_signature(rx_arena *arena, const rx_op *op) {
    for (size_t i = 0; i < RX_COUNT_OF(signatures); i++) {
        if (strcmp(signatures[i][0], op->name) != 0)
            continue;
        rx_signature names = {0};
        for (const char *at = signatures[i][1]; *at; at += *at == ' ') {
            size_t length = strcspn(at, " ");
            RX_PUSH(arena, &names, rx_string_copy(arena, at, length));
            at += length;
        }
        return names;
    }
    return rx_own_signature(arena, op);
}

bool rx_signature_has(rx_signature signature, const char *name) {
    for (size_t i = 0; i < signature.count; i++)
        if (strcmp(signature.items[i], name) == 0)
            return true;
    return false;
}

const char *rx_own_keyword(const rx_op *op, const char *keyword) {
    static const char *const renamed[][3] = {
        {"assert_op", "format_args", "values"},
        {"call_py_func", "py_func_name", "func_name"},
        {"dist.annotate_sharding", "value", "input"},
        {"dist.redistribute", "value", "input"},
        {"nn.attention_var_len", "queries", "query"},
        {"nn.attention_var_len", "keys", "key"},
        {"nn.attention_var_len", "values", "value"},
        {"nn.gelu", "data", "x"},
        {"nn.gelu_tanh", "data", "x"},
        {"nn.silu", "data", "x"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(renamed); i++)
        if (strcmp(renamed[i][0], op->name) == 0 && strcmp(renamed[i][1], keyword) == 0)
            return renamed[i][2];
    return rx_is_one_of(keyword, RX_KEYS("out_ty", "out_sinfo", "sinfo_args")) ? RX_RESULT_TYPES
                                                                               : keyword;
}

/* tests/peers holds this list against TVM. */
bool rx_tvm_has_operator(const rx_op *op) {
    return strncmp(op->name, "inspect.", strlen("inspect.")) != 0 &&
           strncmp(op->name, "ml.", strlen("ml.")) != 0 &&
           !rx_is_one_of(op->name,
                         RX_KEYS("argsort_rows", "ccl.worker_id", "conv", "dist.collect",
                                 "dist.distribute", "iota", "item", "lookup", "map", "masked_fill",
                                 "nn.fast_softmax", "normalize", "onnx.node", "overlap_add",
                                 "pairwise_coupling", "pool", "pool_regions", "random_seed",
                                 "search_sorted", "signal.fft", "slice", "spread_regions",
                                 "suppress", "tree_ensemble", "unfold"));
}
