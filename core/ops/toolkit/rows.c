#include "ops/toolkit/rows.h"

#include "dim/terms.h"
#include "kernels/elements/scalar.h"
#include "ops/toolkit/axes.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/contents.h"

typedef struct following {
    rx_builder *b;
    const rx_dim *symbol;
    const rx_node *call;
    const rx_rows *args;
} following;

bool rx_merge_rows(rx_rows *into, const rx_rows *other) {
    if (into->axis != other->axis || (into->outer && other->outer && into->outer != other->outer))
        return false;
    into->outer = into->outer ? into->outer : other->outer;
    return true;
}

/* -1 unless just one extent has the symbol. */
static int axis_with_symbol(const following *f) {
    int found = -1;
    for (int axis = 0; axis < f->call->type->rank; axis++) {
        if (!rx_dim_contains(f->call->type->shape[axis], f->symbol))
            continue;
        if (found >= 0)
            return -1;
        found = axis;
    }
    return found;
}

/* How many positions each row has in a run on the axis; NULL if the extent does not divide so. */
static const rx_dim *inner_extent(const following *f, const rx_type *type, const rx_rows *rows) {
    const rx_dim *above = rows->outer ? rx_dim_mul(rows->outer, f->symbol) : f->symbol;
    const rx_dim *inner = rx_exact_quotient(type->shape[rows->axis], above);
    return inner && !rx_dim_contains(inner, f->symbol) ? inner : NULL;
}

/* ---- Operators that only move elements ---- */

/* The rows stay where as many elements come before them. */
static bool follow_reshape(const following *f, rx_rows *out) {
    const rx_type *from = f->call->args[0]->type, *to = f->call->type;
    *out = f->args[0];
    int axis = axis_with_symbol(f);
    if (axis < 0 || out->kind == RX_ROWS_SHARED ||
        (out->kind == RX_ROWS_NUMBERED && out->column >= 0))
        return false;
    const rx_dim *before = rx_dim_product(f->b->dims, from->shape, (size_t)out->axis);
    bool keeps_axis = to->shape[axis] == from->shape[out->axis] &&
                      before == rx_dim_product(f->b->dims, to->shape, (size_t)axis);
    out->axis = axis;
    if (keeps_axis)
        return true;
    out->outer = rx_exact_quotient(out->outer ? rx_dim_mul(before, out->outer) : before,
                                   rx_dim_product(f->b->dims, to->shape, (size_t)axis));
    return out->outer && inner_extent(f, to, out);
}

static bool follow_broadcast(const following *f, rx_rows *out) {
    const rx_type *from = f->call->args[0]->type, *to = f->call->type;
    int axis = axis_with_symbol(f);
    *out = f->args[0];
    if (axis < 0)
        return false;
    if (out->kind == RX_ROWS_SHARED) {
        int own = axis - (to->rank - from->rank);
        *out = (rx_rows){RX_ROWS_APART, axis};
        return (own < 0 || rx_dim_is(from->shape[own], 1)) && inner_extent(f, to, out);
    }
    bool stays = from->shape[out->axis] == to->shape[axis];
    out->axis += to->rank - from->rank;
    return stays && out->axis == axis && (out->kind == RX_ROWS_APART || out->column < 0);
}

/* ---- Row numbers ---- */

static bool follow_iota(const following *f, rx_rows *out) {
    const rx_dim *zero = rx_int(f->b, 0), *one = rx_int(f->b, 1);
    *out = (rx_rows){RX_ROWS_NUMBERED, 0, one, one, {zero, zero}, -1};
    return f->call->type->shape[0] == f->symbol;
}

static bool is_plain_numbering(const rx_rows *rows) {
    return rows->kind == RX_ROWS_NUMBERED && rx_dim_is(rows->offset.low, 0) &&
           rx_dim_is(rows->offset.high, 0);
}

/* Of int64 row numbers, and something shared whose bounds are known. */
static bool follow_numbering(const following *f, size_t numbered, rx_rows *out) {
    const rx_type *own = f->call->args[numbered]->type, *result = f->call->type;
    rx_bounds other;
    *out = f->args[numbered];
    if (f->call->arg_count != 2 || f->args[1 - numbered].kind != RX_ROWS_SHARED ||
        result->dtype != RX_INT64 || !is_plain_numbering(out) || out->column >= 0 ||
        !rx_bounds_of(f->call->args[1 - numbered]->type, -1, &other))
        return false;
    bool stays = own->shape[out->axis] == result->shape[out->axis + result->rank - own->rank];
    out->axis += result->rank - own->rank;
    int facing = out->axis - (result->rank - f->call->args[1 - numbered]->type->rank);
    if (!stays || (facing >= 0 && !rx_dim_is(f->call->args[1 - numbered]->type->shape[facing], 1)))
        return false;
    if (f->call->op->variant == RX_SCALAR_ADD)
        out->offset = other;
    else
        out->stride = rx_dim_mul(out->stride, other.low);
    return f->call->op->variant == RX_SCALAR_ADD ||
           (f->call->op->variant == RX_SCALAR_MULTIPLY && other.low == other.high);
}

/* Whether indices into the rows' axis of the first argument stay within their own row. */
static bool indexes_own_row(const following *f, const rx_rows *indices) {
    const rx_rows *data = &f->args[0];
    if (data->kind != RX_ROWS_APART || (data->outer && !rx_dim_is(data->outer, 1)))
        return false;
    const rx_dim *inner = inner_extent(f, f->call->args[0]->type, data);
    return inner == indices->stride && rx_cond_is_true(rx_cond_at_least(indices->offset.low, 0)) &&
           rx_cond_is_true(rx_cond_le(rx_dim_add_int(indices->offset.high, 1), inner));
}

static bool follow_numbered_gather(const following *f, rx_rows *out) {
    const rx_rows *indices = &f->args[1];
    *out = (rx_rows){RX_ROWS_APART, indices->axis, indices->outer};
    if (!indexes_own_row(f, indices))
        return false;
    if (rx_is_call_of(f->call, "take")) {
        out->axis += f->args[0].axis;
        return indices->column < 0 && !rx_attr_is_null(f->call, "axis") &&
               rx_checked_axis(f->call, "axis", f->call->args[0]->type->rank) == f->args[0].axis;
    }
    const rx_type *type = f->call->args[1]->type;
    int column = rx_dim_is(type->shape[type->rank - 1], 1) ? 0 : indices->column;
    return rx_attr_int(f->call, "batch_dims") == 0 && column == f->args[0].axis &&
           indices->axis < type->rank - 1;
}

/* ---- By the labels of axes ---- */

/* The axes that the call neither indexes nor works along, where they have the result's extent. */
static void follow_all_but(rx_axis_labels *labels, size_t index, int worked) {
    const rx_type *own = rx_operand_type(labels, index), *result = labels->call->type;
    for (int axis = 0; axis < own->rank && axis < result->rank; axis++) {
        if (axis != worked && own->shape[axis] == result->shape[axis])
            labels->of[index][axis] = axis;
        else
            rx_keep_whole(labels, axis);
    }
}

static void label_gather_nd(rx_axis_labels *labels) {
    const rx_type *data = labels->call->args[0]->type, *indices = labels->call->args[1]->type;
    int batch = (int)rx_attr_int(labels->call, "batch_dims");
    int indexed = (int)indices->shape[indices->rank - 1]->value;
    rx_follow_leading(labels, 0, batch, batch);
    rx_follow_leading(labels, 1, indices->rank - 1, indices->rank - 1);
    for (int axis = batch + indexed; axis < data->rank; axis++)
        rx_follow(labels, 0, axis, axis - data->rank + labels->call->type->rank);
}

/* These hold for rows, but no shard could be built from them, so they are in no axis rule. */
static void add_labels_of_indexing(rx_axis_labels *labels) {
    const rx_node *call = labels->call;
    int rank = rx_operand_rank(labels, 0);
    if (rx_is_call_of(call, "gather_elements") || rx_is_call_of(call, "scatter_elements")) {
        for (size_t i = 0; i < call->arg_count; i++)
            follow_all_but(labels, i, rx_checked_axis(call, "axis", rank));
    } else if (rx_is_call_of(call, "argsort_rows")) {
        follow_all_but(labels, 0, rank - 1);
    } else if (rx_is_call_of(call, "gather_nd")) {
        label_gather_nd(labels);
    }
}

static bool follow_label(const rx_axis_labels *labels, size_t index, rx_rows own, rx_rows *out) {
    own.axis = labels->of[index][own.axis];
    if (own.axis == RX_UNLABELLED || own.axis >= RX_CONTRACTED ||
        rx_has_axis(labels->whole, own.axis))
        return false;
    if (out->kind == RX_ROWS_SHARED)
        *out = (rx_rows){RX_ROWS_APART, own.axis, own.outer};
    return rx_merge_rows(out, &own);
}

/* Columns of indices, of which one may hold the row numbers. */
static bool follow_join(const following *f, const rx_axis_labels *labels, rx_rows *out) {
    const rx_type *tuple = f->call->args[0]->type, *result = f->call->type;
    const rx_rows *fields = f->args[0].fields, *numbered = NULL;
    bool are_columns = true;
    for (size_t i = 0; i < tuple->field_count; i++) {
        const rx_type *field = tuple->fields[i];
        are_columns &= field->rank == result->rank && rx_dim_is(field->shape[field->rank - 1], 1);
        if (fields[i].kind == RX_ROWS_SHARED || !follow_label(labels, 0, fields[i], out) ||
            (numbered && fields[i].kind == RX_ROWS_NUMBERED))
            return false;
        numbered = fields[i].kind == RX_ROWS_NUMBERED ? &fields[i] : numbered;
    }
    if (!numbered)
        return true;
    *out = *numbered;
    out->column = (int)(numbered - fields);
    return are_columns && numbered->column < 0 &&
           rx_dim_is(result->shape[result->rank - 1], (int64_t)tuple->field_count);
}

static bool follow_labels(const following *f, rx_rows *out) {
    rx_axis_labels labels = rx_label_axes(f->b, f->call);
    add_labels_of_indexing(&labels);
    *out = (rx_rows){RX_ROWS_SHARED};
    if (f->call->op->axes.pattern == RX_AXES_JOINED)
        return f->args[0].kind == RX_ROWS_TUPLE && follow_join(f, &labels, out);
    for (size_t i = 0; i < f->call->arg_count; i++) {
        const rx_rows *own = &f->args[i];
        if (own->kind != RX_ROWS_SHARED &&
            (own->kind != RX_ROWS_APART || !follow_label(&labels, i, *own, out)))
            return false;
    }
    /* A shared argument that runs along the rows would tell them apart by their position. */
    for (size_t i = 0; out->kind == RX_ROWS_APART && i < f->call->arg_count; i++)
        for (int axis = 0; f->args[i].kind == RX_ROWS_SHARED && axis < rx_operand_rank(&labels, i);
             axis++)
            if (labels.of[i][axis] == out->axis)
                return false;
    return out->kind == RX_ROWS_APART && out->axis == axis_with_symbol(f);
}

bool rx_follow_rows(rx_builder *b, const rx_dim *symbol, const rx_node *call, const rx_rows *args,
                    rx_rows *out) {
    following f = {b, symbol, call, args};
    const rx_op *op = call->op;
    if (call->type->kind != RX_TYPE_TENSOR || rx_call_is_open(call) || call->define_count > 0 ||
        !rx_type_is_closed(call->type))
        return false;
    if (op->axes.pattern == RX_AXES_RESHAPED)
        return follow_reshape(&f, out);
    if (rx_is_call_of(call, "broadcast_to"))
        return follow_broadcast(&f, out);
    if (rx_is_call_of(call, "iota"))
        return follow_iota(&f, out);
    for (size_t i = 0; i < call->arg_count; i++) {
        if (args[i].kind != RX_ROWS_NUMBERED)
            continue;
        if (op->flags & RX_OP_SCALAR_FUNCTION)
            return follow_numbering(&f, i, out);
        bool gathers = rx_is_call_of(call, "take") || rx_is_call_of(call, "gather_nd");
        return i == 1 && gathers && follow_numbered_gather(&f, out);
    }
    return follow_labels(&f, out);
}

bool rx_takes_only_sizes(const rx_node *call, size_t index) {
    bool shapes_result =
        call->op->axes.pattern == RX_AXES_RESHAPED || rx_is_call_of(call, "broadcast_to");
    return shapes_result ? index > 0 : rx_is_call_of(call, "iota");
}
