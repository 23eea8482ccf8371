/* A rule labels the axes of the arguments, as einsum does: with the axis of the result that each
 * becomes, or as contracted. Cutting every axis of one label in the same way cuts the work. */
#include "ops/sharding.h"

#include <ctype.h>
#include <string.h>

#include "ops/family.h"

#define UNLABELLED (-1)
/* Labels from here on are those of contracted axes. */
#define CONTRACTED RX_MAX_RANK

typedef struct labelling {
    rx_builder *b;
    const rx_node *call;
    const rx_type *result;
    int (*labels)[RX_MAX_RANK]; /* by argument and axis */
    rx_axis_set uncuttable;     /* axes of the result */
    rx_sharded_call *plan;
} labelling;

typedef void sharding_rule(labelling *l);

/* 0 for what is no tensor. */
static int rank_of(const labelling *l, size_t index) {
    const rx_type *type = rx_arg_type(l->call, index);
    return type && type->kind == RX_TYPE_TENSOR ? type->rank : 0;
}

/* An axis of extent 1 is broadcast, so all ranks need it. With one that may be, neither way is
 * sure to be right. */
static void follow(labelling *l, size_t index, int axis, int result_axis) {
    RX_ASSERT(axis >= 0 && result_axis >= 0 && result_axis < RX_MAX_RANK);
    const rx_dim *extent = l->call->args[index]->type->shape[axis];
    if (extent == l->result->shape[result_axis])
        l->labels[index][axis] = result_axis;
    else if (!rx_dim_is(extent, 1))
        l->uncuttable |= rx_axis_range(result_axis, result_axis + 1);
}

/* The first `count` axes of an argument are those of the result that end before `end`. */
static void follow_up_to(labelling *l, size_t index, int count, int end) {
    for (int axis = 0; axis < count; axis++)
        follow(l, index, axis, end - count + axis);
}

static void contract(labelling *l, int first_axis, int second_axis) {
    l->labels[0][first_axis] = l->labels[1][second_axis] = CONTRACTED;
    l->plan->reduction = "sum";
}

/* ---- Rules ---- */

static void elementwise(labelling *l) {
    for (size_t i = 0; i < l->call->arg_count; i++)
        follow_up_to(l, i, rank_of(l, i), l->result->rank);
}

static void matmul(labelling *l) {
    int left = rank_of(l, 0), right = rank_of(l, 1);
    int batch = l->result->rank - (left > 1) - (right > 1);
    follow_up_to(l, 0, left - 2, batch);
    follow_up_to(l, 1, right - 2, batch);
    if (left > 1)
        follow(l, 0, left - 2, batch);
    if (right > 1)
        follow(l, 1, right - 1, l->result->rank - 1);
    contract(l, left - 1, right > 1 ? right - 2 : 0);
}

static void linear(labelling *l) {
    int rank = rank_of(l, 0);
    if (rank_of(l, 1) != 2 || rank != l->result->rank)
        return;
    follow_up_to(l, 0, rank - 1, rank - 1);
    follow(l, 1, 0, rank - 1);
    follow_up_to(l, 2, rank_of(l, 2), rank);
    contract(l, rank - 1, 1);
    l->plan->adds_last_arg = rx_arg(l->call, 2) != NULL;
}

static rx_axis_set named_axes(const labelling *l, const char *name) {
    if (rx_attr_of(l->call, name)->kind != RX_ATTR_INT)
        return rx_checked_axes(l->call, name, rank_of(l, 0));
    int axis = rx_checked_axis(l->call, name, rank_of(l, 0));
    return rx_axis_range(axis, axis + 1);
}

/* The `op_type` that combines the reductions of parts, or NULL. */
static const char *combination(const labelling *l) {
    static const char *const plain[] = {"sum", "prod", "min", "max"};
    for (size_t i = 0; i < RX_COUNT_OF(plain); i++)
        if (rx_is_call_of(l->call, plain[i]))
            return plain[i];
    return rx_is_call_of(l->call, "mean") && rx_dtype_is(l->result->dtype, RX_FLOATS) ? "avg"
                                                                                      : NULL;
}

static void reduction(labelling *l) {
    rx_axis_set reduced = named_axes(l, "axis");
    l->plan->reduction = combination(l);
    for (int axis = 0, next = 0; axis < rank_of(l, 0); axis++) {
        if (!rx_has_axis(reduced, axis))
            follow(l, 0, axis, rx_attr_bool(l->call, "keepdims") ? axis : next++);
        else if (l->plan->reduction)
            l->labels[0][axis] = CONTRACTED + axis;
    }
}

static void follow_all_but(labelling *l, rx_axis_set axes) {
    for (int axis = 0; axis < l->result->rank; axis++)
        if (!rx_has_axis(axes, axis))
            follow(l, 0, axis, axis);
}

static void softmax(labelling *l) {
    follow_all_but(l, named_axes(l, "axis"));
}

static void normalization(labelling *l) {
    follow_all_but(l, named_axes(l, "axes"));
}

static void permutation(labelling *l) {
    const rx_attr *axes = rx_attr_of(l->call, "axes");
    int rank = l->result->rank;
    for (int axis = 0; axis < rank; axis++) {
        int from = axes->kind == RX_ATTR_NULL ? rank - 1 - axis : (int)axes->ints[axis];
        follow(l, 0, (from + rank) % rank, axis);
    }
}

/* Two axes with as many elements before them cut the data at the same places. */
static void reshaping(labelling *l) {
    const rx_type *x = l->call->args[0]->type;
    l->plan->reshapes = true;
    rx_axis_set taken = 0;
    for (int from = 0; from < x->rank; from++) {
        const rx_dim *before = rx_dim_product(l->b->dims, x->shape, (size_t)from);
        for (int to = 0; to < l->result->rank && !rx_dim_is(x->shape[from], 1); to++) {
            if (rx_has_axis(taken, to) || rx_dim_is(l->result->shape[to], 1) ||
                before != rx_dim_product(l->b->dims, l->result->shape, (size_t)to))
                continue;
            l->labels[0][from] = to;
            taken |= rx_axis_range(to, to + 1);
            break;
        }
    }
}

static void take(labelling *l) {
    if (rx_attr_is_null(l->call, "axis"))
        return;
    int taken = rx_checked_axis(l->call, "axis", rank_of(l, 0)), index_rank = rank_of(l, 1);
    for (int axis = 0; axis < rank_of(l, 0); axis++)
        if (axis != taken)
            follow(l, 0, axis, axis < taken ? axis : axis + index_rank - 1);
    follow_up_to(l, 1, index_rank, taken + index_rank);
}

static void attention(labelling *l) {
    enum { BATCH = 0, HEAD = 2, BIAS = 3 };
    if (rx_arg(l->call, BIAS) && rank_of(l, BIAS) != 4)
        return;
    for (size_t i = 0; i <= BIAS && rx_arg(l->call, i); i++) {
        follow(l, i, BATCH, BATCH);
        follow(l, i, i == BIAS ? 1 : HEAD, HEAD);
    }
}

/* NULL for a packed layout. */
static const char *plain_layout(const labelling *l, const char *name, const char *fallback) {
    const char *text = rx_attr_string(l->call, rx_attr_is_null(l->call, name) ? fallback : name);
    for (const char *c = text; *c; c++)
        if (!isupper((unsigned char)*c))
            return NULL;
    return text;
}

static int axis_of(const char *layout, const char *letter) {
    return (int)strcspn(layout, letter);
}

static void convolution(labelling *l) {
    const char *data = plain_layout(l, "data_layout", NULL);
    const char *kernel = plain_layout(l, "kernel_layout", NULL);
    const char *out = plain_layout(l, "out_layout", "data_layout");
    if (!data || !kernel || !out)
        return;
    follow(l, 0, axis_of(data, "N"), axis_of(out, "N"));
    if (rx_attr_int(l->call, "groups") != 1)
        return;
    follow(l, 1, axis_of(kernel, "O"), axis_of(out, "C"));
    contract(l, axis_of(data, "C"), axis_of(kernel, "I"));
}

static void pooling(labelling *l) {
    const char *data = plain_layout(l, "layout", NULL);
    const char *out = plain_layout(l, "out_layout", "layout");
    if (!data || !out)
        return;
    follow(l, 0, axis_of(data, "N"), axis_of(out, "N"));
    follow(l, 0, axis_of(data, "C"), axis_of(out, "C"));
}

static bool is_in_family(const rx_op *op, const rx_op *family) {
    while (family->name && family != op)
        family++;
    return family == op;
}

static bool is_listed(const char *name, const char *names) {
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)) != NULL; at += length)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* NULL for an operator that needs its arguments whole. */
static sharding_rule *rule_for(const rx_op *op) {
    static const struct {
        sharding_rule *rule;
        const char *names;
    } rules[] = {
        {NULL, "nn.prelu"},
        {elementwise, "map masked_fill"},
        {matmul, "matmul"},
        {linear, "linear"},
        {reduction, "sum prod min max mean variance std argmin argmax"},
        {softmax, "nn.softmax nn.log_softmax nn.fast_softmax"},
        {normalization, "nn.layer_norm nn.rms_norm"},
        {permutation, "permute_dims"},
        {reshaping, "reshape flatten squeeze expand_dims nn.batch_flatten"},
        {take, "take"},
        {attention, "nn.attention nn.attention_bias"},
        {convolution, "nn.conv1d nn.conv2d nn.conv3d"},
        {pooling, "nn.max_pool1d nn.max_pool2d nn.max_pool3d nn.avg_pool1d nn.avg_pool2d "
                  "nn.avg_pool3d nn.adaptive_avg_pool1d nn.adaptive_avg_pool2d "
                  "nn.adaptive_avg_pool3d"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(rules); i++)
        if (is_listed(op->name, rules[i].names))
            return rules[i].rule;
    return is_in_family(op, rx_elementwise_ops) || is_in_family(op, rx_activation_ops) ? elementwise
                                                                                       : NULL;
}

/* ---- From labels to placements ---- */

rx_distribution rx_replicated_on(const rx_distribution *mesh) {
    rx_distribution replicated = *mesh;
    for (int i = 0; i < mesh->mesh_rank; i++)
        replicated.shard_axes[i] = -1;
    return replicated;
}

int64_t rx_part_count(const rx_distribution *spread, int axis) {
    int64_t count = 1;
    for (int i = 0; i < spread->mesh_rank; i++)
        count = spread->shard_axes[i] == axis ? rx_checked_mul(count, spread->mesh[i]) : count;
    return count;
}

static bool divides(const rx_dim *extent, int64_t count) {
    return rx_dim_is(rx_dim_mod(extent, rx_dim_int(extent->table, count)), 0);
}

/* Whether the argument's cut on an axis of the mesh can be kept, beside the cuts chosen so far. */
static bool can_keep(const labelling *l, size_t index, const rx_distribution *given,
                     int mesh_axis) {
    int axis = given->shard_axes[mesh_axis];
    int label = axis < 0 ? UNLABELLED : l->labels[index][axis];
    if (label == UNLABELLED || (label < CONTRACTED && rx_has_axis(l->uncuttable, label)))
        return false;
    const rx_dim *extent = l->call->args[index]->type->shape[axis];
    int64_t count =
        rx_checked_mul(rx_part_count(&l->plan->args[index], axis), given->mesh[mesh_axis]);
    if (rx_part_count(given, axis) % count != 0 && !divides(extent, count))
        return false;
    return label >= CONTRACTED || l->result->shape[label] == extent ||
           divides(l->result->shape[label], count);
}

/* An axis of the result is better than a contracted one, which costs an allreduce. */
static int choose_label(const labelling *l, const rx_distribution *const *given, int mesh_axis) {
    int chosen = UNLABELLED;
    for (size_t i = 0; i < l->call->arg_count; i++) {
        if (!given[i] || !can_keep(l, i, given[i], mesh_axis))
            continue;
        int label = l->labels[i][given[i]->shard_axes[mesh_axis]];
        if (chosen == UNLABELLED || (chosen >= CONTRACTED && label < CONTRACTED))
            chosen = label;
    }
    return chosen;
}

static void cut(labelling *l, int mesh_axis, int label) {
    for (size_t i = 0; i < l->call->arg_count; i++)
        for (int axis = 0; axis < rank_of(l, i); axis++)
            if (l->labels[i][axis] == label)
                l->plan->args[i].shard_axes[mesh_axis] = axis;
    if (label < CONTRACTED)
        l->plan->result.shard_axes[mesh_axis] = label;
    else
        l->plan->partial |= rx_axis_range(mesh_axis, mesh_axis + 1);
}

static bool has_plain_types(const rx_node *call) {
    bool plain = call->type->kind == RX_TYPE_TENSOR && rx_type_is_closed(call->type) &&
                 call->define_count == 0;
    for (size_t i = 0; i < call->arg_count; i++)
        plain = plain && rx_type_is_closed(call->args[i]->type);
    return plain;
}

rx_sharded_call rx_shard_call(rx_builder *b, const rx_node *call, const rx_distribution *mesh,
                              const rx_distribution *const *given) {
    rx_sharded_call plan = {RX_NEW_ARRAY(b->arena, rx_distribution, call->arg_count),
                            rx_replicated_on(mesh)};
    labelling l = {b, call, call->type, .plan = &plan};
    l.labels = rx_arena_alloc(b->arena, call->arg_count, sizeof *l.labels);
    for (size_t i = 0; i < call->arg_count; i++) {
        plan.args[i] = plan.result;
        for (int axis = 0; axis < RX_MAX_RANK; axis++)
            l.labels[i][axis] = UNLABELLED;
    }
    sharding_rule *rule = rule_for(call->op);
    if (!rule || !has_plain_types(call))
        return plan;
    rule(&l);
    for (int mesh_axis = 0; mesh_axis < mesh->mesh_rank; mesh_axis++) {
        int label = choose_label(&l, given, mesh_axis);
        if (label != UNLABELLED)
            cut(&l, mesh_axis, label);
    }
    return plan;
}
