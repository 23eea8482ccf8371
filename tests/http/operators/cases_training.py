"""Normalization by channel, losses, and attention over sequences of several lengths."""

from functools import partial
from itertools import pairwise

import numpy as np
from table import case, floats, ints, softmax, wrong


def along(vector, axis, rank):
    return vector.reshape([-1 if i == axis % rank else 1 for i in range(rank)])


def batch_norm(x, gamma, beta, mean, variance, axis, training=True, center=True, scale=True):
    moving = mean, variance
    if training:
        others = tuple(i for i in range(x.ndim) if i != axis % x.ndim)
        mean, variance = x.mean(others), x.var(others)
        moving = 0.9 * moving[0] + 0.1 * mean, 0.9 * moving[1] + 0.1 * variance
    gamma, beta, mean, variance = (along(v, axis, x.ndim) for v in (gamma, beta, mean, variance))
    x = (x - mean) / np.sqrt(variance + 1e-5)
    return x * (gamma if scale else 1) + (beta if center else 0), *moving


statistics = [floats(3), floats(3), floats(3), floats(3, low=0.5)]
for x, attrs in [
    (floats(2, 3, 4, 5), {"axis": 1}),
    (floats(6, 3), {"axis": -1, "center": False}),
    (floats(2, 3, 4), {"axis": 1, "training": False}),
    (floats(0, 3), {"axis": 1, "training": False}),
    (floats(3, 4), {"axis": 0, "training": False, "scale": False, "center": False}),
]:
    case("nn.batch_norm", [x, *statistics], partial(batch_norm, **attrs), **attrs)
wrong("nn.batch_norm", [floats(2, 4), *statistics], "shape-mismatch", "axis 1", axis=1)
wrong("nn.batch_norm", [floats(2, 3), *statistics], "axis-out-of-range", axis=2)
wrong("nn.batch_norm", [floats(2, 3), *statistics], "missing-attribute", "axis")


def group_norm(x, gamma, beta, num_groups, channel_axis, axes):
    over = (channel_axis, *axes)
    groups = [
        (group - group.mean(over, keepdims=True)) / np.sqrt(group.var(over, keepdims=True) + 1e-5)
        for group in np.split(x, num_groups, channel_axis)
    ]
    x = np.concatenate(groups, channel_axis)
    return x * along(gamma, channel_axis, x.ndim) + along(beta, channel_axis, x.ndim)


affine = [floats(6), floats(6)]
with_nan = floats(2, 6, 3, 4)
with_nan[1, 4, 0, 0] = np.nan
for x, attrs in [
    (with_nan, {"channel_axis": 1, "axes": [2, 3]}),
    (floats(2, 3, 4, 6), {"channel_axis": -1, "axes": [2, 1]}),
    (floats(4, 6, 3), {"channel_axis": 1, "axes": [0]}),
    (floats(0, 6, 3), {"channel_axis": 1, "axes": [2]}),
]:
    case(
        "nn.group_norm",
        [x, *affine],
        partial(group_norm, num_groups=2, **attrs),
        num_groups=2,
        **attrs,
    )
    case("nn.instance_norm", [x, *affine], partial(group_norm, num_groups=6, **attrs), **attrs)
operands = [with_nan, *affine]
wrong("nn.group_norm", operands, "shape-mismatch", "4 groups", num_groups=4, channel_axis=1, axes=2)
wrong("nn.group_norm", operands, "invalid-attribute", num_groups=0, channel_axis=1, axes=2)
wrong("nn.instance_norm", operands, "axis-repeated", "channel axis", channel_axis=1, axes=[1, 2])

case("nn.cross_entropy_with_logits", [floats(4, 5), floats(4, 5)], lambda p, y: -(p * y).sum() / 4)
case("nn.cross_entropy_with_logits", [floats(5), floats(5)], lambda p, y: -(p * y).sum())
wrong("nn.cross_entropy_with_logits", [floats(4, 5), floats(4, 1)], "shape-mismatch")


def weighted_classes(predictions, targets, weights, ignore_index):
    """The weight at each target's class, and 0 at the others."""
    out = np.zeros_like(predictions)
    for at in np.ndindex(*targets.shape):
        if targets[at] != ignore_index:
            out[(*at[:1], targets[at], *at[1:])] = 1 if weights is None else weights[targets[at]]
    return out


def nll_loss(predictions, targets, weights=None, reduction="mean", ignore_index=-100):
    chosen = weighted_classes(predictions, targets, weights, ignore_index)
    losses = -np.where(chosen != 0, chosen * predictions, 0).sum(int(predictions.ndim > 1))
    if reduction == "none":
        return losses
    return losses.sum() / (chosen.sum() if reduction == "mean" else 1)


def nll_backward(gradient, predictions, targets, weights=None, reduction="mean", ignore_index=-100):
    chosen = weighted_classes(predictions, targets, weights, ignore_index)
    if gradient.ndim:
        gradient = np.expand_dims(gradient, 1)
    return -gradient * chosen / (chosen.sum() if reduction == "mean" else 1)


for operands, attrs in [
    ([floats(6, 4), ints(6, low=0, high=3)], {}),
    ([floats(4), np.array(2), floats(4, low=0.5)], {"reduction": "sum"}),
    ([floats(2, 4, 3), ints(2, 3, low=0, high=3), floats(4, low=0.5)], {"ignore_index": 1}),
    ([np.float32([[-np.inf, np.nan], [1, 2]]), np.int64([-100, 1])], {"reduction": "none"}),
    ([floats(0, 4), ints(0)], {"reduction": "sum"}),
]:
    case("nn.nll_loss", operands, partial(nll_loss, **attrs), **attrs)
    gradient = floats(2) if attrs.get("reduction") == "none" else floats()
    case("grad.nll_loss_backward", [gradient, *operands], partial(nll_backward, **attrs), **attrs)
wrong("nn.nll_loss", [floats(2, 4), np.int64([0, 4])], "index-out-of-range")
wrong("nn.nll_loss", [floats(2, 4), np.int64([0, -1])], "index-out-of-range", "ignore_index")
wrong("nn.nll_loss", [floats(2, 4), ints(2, 4)], "rank-mismatch", "classes")
wrong("nn.nll_loss", [floats(2, 4), floats(2)], "invalid-dtype")
wrong("grad.nll_loss_backward", [floats(2), floats(2, 4), ints(2)], "rank-mismatch")


def attend_by_sequence(query, key, value, query_starts, key_starts, *_, causal_mask=None):
    out = np.zeros((*query.shape[:3], value.shape[3]))
    key, value = (x.repeat(query.shape[2] // x.shape[2], 2) for x in (key, value))
    for (a, b), (c, d) in zip(pairwise(query_starts), pairwise(key_starts), strict=True):
        scores = np.einsum("qhw,khw->hqk", query[0, a:b], key[0, c:d]) / np.sqrt(query.shape[3])
        if causal_mask:
            offset = abs((d - c) - (b - a)) if causal_mask == "BottomRight" else 0
            scores = np.where(np.tri(b - a, d - c, offset), scores, -np.inf)
        out[0, a:b] = np.einsum("hqk,khw->qhw", softmax(scores, 2), value[0, c:d])
    return out


operands = [floats(1, 8, 4, 5), floats(1, 11, 2, 5), floats(1, 11, 2, 3)]
starts = [np.int32([0, 2, 2, 7, 8]), np.int32([0, 4, 6, 11, 11])]
for mask in (None, "TopLeft", "BottomRight"):
    case(
        "nn.attention_var_len",
        [*operands, *starts, np.array(5, np.int32), np.array(5, np.int32)],
        partial(attend_by_sequence, causal_mask=mask),
        causal_mask=mask,
    )
for bad in ([0, 2, 2, 7, 9], [0, 5, 2, 7, 8], [-1, 2, 2, 7, 8]):
    args = [*operands, np.int32(bad), starts[1]]
    wrong("nn.attention_var_len", args, "index-out-of-range", "seqstart_q")
wrong("nn.attention_var_len", [*operands, starts[0], np.int32([0, 11])], "shape-mismatch")
wrong("nn.attention_var_len", [floats(2, 8, 1, 2)] * 3 + starts, "shape-mismatch", "end to end")
