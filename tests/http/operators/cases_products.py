"""Matrix products, convolution, pooling and attention."""

import itertools

import numpy as np
from table import case, floats, ints, wrong

for left, right in [
    ((7, 33), (33, 17)),
    ((2, 1, 13, 5), (3, 5, 19)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((5,), (5,)),
    ((3, 0), (0, 2)),
    ((0, 3), (3, 2)),
]:
    case("matmul", [floats(*left), floats(*right)], np.matmul)
case(
    "matmul",
    [ints(3, 40, low=90, high=127, dtype="int8"), ints(40, 2, dtype="int8")],
    lambda a, b: a.astype(np.int32) @ b,
    out_dtype="int32",
)
case("matmul", [np.float32([[np.nan, 1], [0, 1]]), np.float32([[0, 1], [np.inf, 1]])], np.matmul)
wrong("matmul", [floats(2, 3), floats(4, 3)], "shape-mismatch", "looks transposed")
wrong("matmul", [floats(2, 3), floats(4, 5)], "shape-mismatch", "3 (axis 1 of parameter `x0`")
wrong("matmul", [floats(), floats(3)], "rank-mismatch")
wrong("matmul", [floats(3), ints(3)], "dtype-mismatch", "out_dtype")
case("linear", [floats(2, 7, 5), floats(19, 5), floats(19)], lambda x, w, b: x @ w.T + b)
wrong("linear", [floats(2, 5), floats(5, 3)], "shape-mismatch", "looks transposed")
case("outer", [floats(3), floats(4)], np.outer)


def windows(x, size, strides, padding, dilation, fill):
    """For each offset in the window: the offset, and the element that it meets at each place."""
    rank = len(size)
    x = np.pad(
        x, [(0, 0), (0, 0), *zip(padding[:rank], padding[rank:], strict=True)], constant_values=fill
    )
    for offset in itertools.product(*map(range, size)):
        spans = zip(offset, size, strides, dilation, x.shape[2:], strict=True)
        slices = [slice(o * d, n - (k - 1 - o) * d, s) for o, k, s, d, n in spans]
        yield offset, x[(..., *slices)]


def convolve(x, weight, strides, padding, dilation, groups=1):
    out = 0
    for offset, met in windows(x, weight.shape[2:], strides, padding, dilation, 0):
        pieces = zip(
            np.split(met, groups, 1), np.split(weight[(..., *offset)], groups), strict=True
        )
        out = out + np.concatenate([np.einsum("nc...,oc->no...", a, w) for a, w in pieces], 1)
    return out


def conv_case(op, x, weight, groups=1, **window):
    case(
        op,
        [x, weight],
        lambda x, w: convolve(x, w, groups=groups, **window),
        groups=groups,
        looseness=4,
        **window,
    )


PLAIN = {"strides": [1, 1], "padding": [1, 1, 1, 1], "dilation": [1, 1]}
conv_case("nn.conv1d", floats(2, 3, 11), floats(5, 3, 3), strides=[2], padding=[2, 0], dilation=[2])
conv_case("nn.conv2d", floats(1, 33, 14, 15), floats(35, 33, 3, 3), **PLAIN)
conv_case("nn.conv2d", floats(2, 19, 7, 6), floats(19, 1, 3, 3), groups=19, **PLAIN)
conv_case("nn.conv2d", floats(0, 2, 4, 4), floats(3, 2, 3, 3), **PLAIN)
conv_case(
    "conv",
    floats(1, 4, 6, 7),
    floats(6, 2, 2, 3),
    groups=2,
    strides=[2, 1],
    padding=[0, 1, 2, 0],
    dilation=[1, 2],
)
conv_case(
    "nn.conv3d",
    floats(1, 2, 4, 5, 6),
    floats(3, 2, 2, 3, 1),
    strides=[1, 2, 3],
    padding=[1, 0, 0, 0, 1, 0],
    dilation=[1, 1, 1],
)
case(
    "nn.conv2d",
    [floats(1, 5, 6, 3), floats(3, 3, 3, 8)],
    lambda x, w: (
        convolve(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), **PLAIN)
        .reshape(1, 2, 4, 5, 6)
        .transpose(0, 1, 3, 4, 2)
    ),
    padding=1,
    data_layout="NHWC",
    kernel_layout="HWIO",
    out_layout="NCHW4c",
)
wrong("nn.conv2d", [floats(1, 3, 5, 5), floats(2, 4, 3, 3)], "shape-mismatch", "input channels")
wrong(
    "nn.conv2d",
    [floats(1, 3, 2, 5), floats(2, 3, 3, 3)],
    "shape-mismatch",
    "a window of 3 must fit",
)
wrong("nn.conv2d", [floats(3, 5, 5), floats(2, 3, 3, 3)], "rank-mismatch", "NCHW")
wrong(
    "nn.conv2d", [floats(1, 3, 5, 5), floats(2, 3, 3, 3)], "invalid-attribute", "strides", strides=0
)
wrong(
    "nn.conv2d",
    [floats(1, 3, 5, 5), floats(2, 3, 3, 3)],
    "invalid-attribute",
    "NCXW",
    data_layout="NCXW",
)


def pooled(x, reduce, fill, pool_size, **window):
    return reduce([met for _, met in windows(x, pool_size, fill=fill, **window)], axis=0)


for rank in (1, 2, 3):
    x = floats(2, 9, *(6, 7, 5)[:rank])
    window = {
        "pool_size": [3, 2, 2][:rank],
        "strides": [2, 1, 2][:rank],
        "padding": [1] * rank + [0] * rank,
        "dilation": [1, 2, 1][:rank],
    }
    case(f"nn.max_pool{rank}d", [x], lambda x, w=window: pooled(x, np.max, -np.inf, **w), **window)
    case(
        f"nn.avg_pool{rank}d",
        [x],
        lambda x, w=window: pooled(x, np.mean, 0, **w),
        count_include_pad=True,
        **window,
    )
    case(
        "pool",
        [x],
        lambda x, w=window: pooled(x, np.nanmean, np.nan, **w),
        mode="average",
        **window,
    )
case(
    "nn.max_pool1d",
    [np.float32([[[1, np.nan, 3, 4, 5]]])],
    lambda _: np.array([[[np.nan, 4, 5]]]),
    pool_size=2,
    strides=2,
    ceil_mode=True,
)
case(
    "nn.avg_pool1d",
    [np.float32([[[2, 4, 6]]])],
    lambda _: np.array([[[1.0, 5]]]),
    pool_size=2,
    strides=2,
    padding=1,
    ceil_mode=True,
)
wrong("nn.max_pool2d", [floats(1, 1, 2, 2)], "shape-mismatch", "must fit", pool_size=3)


def attend(query, key, value, bias=0, scale=None, offset=None, window=None):
    key, value = (np.repeat(x, query.shape[2] // x.shape[2], 2) for x in (key, value))
    scores = np.einsum("bqhd,bkhd->bhqk", query, key) * (scale or query.shape[3] ** -0.5) + bias
    if offset is not None:
        behind = np.arange(query.shape[1])[:, None] + offset - np.arange(key.shape[1])
        scores = np.where((behind >= 0) & (behind < (window or np.inf)), scores, -np.inf)
    weights = np.exp(scores)
    total = weights.sum(-1, keepdims=True)
    return np.einsum("bhqk,bkhd->bqhd", weights / np.where(total == 0, 1, total), value)


QKV = [floats(2, 13, 4, 8), floats(2, 70, 2, 8), floats(2, 70, 2, 5)]
MASKED_ROW = floats(2, 1, 13, 70)
MASKED_ROW[:, :, 3] = -np.inf
case("nn.attention", QKV, lambda *x: attend(*x, scale=0.25), scale=0.25)
case("nn.attention", QKV, lambda *x: attend(*x, offset=0), causal_mask="TopLeft")
case(
    "nn.attention",
    QKV,
    lambda *x: attend(*x, offset=57, window=9),
    causal_mask="BottomRight",
    window_size=9,
)
case("nn.attention", [floats(1, 0, 2, 4), floats(1, 3, 2, 4), floats(1, 3, 2, 4)], attend)
case("nn.attention_bias", [*QKV, MASKED_ROW], attend)
wrong(
    "nn.attention",
    [floats(1, 2, 3, 4), floats(1, 2, 2, 4), floats(1, 2, 2, 4)],
    "shape-mismatch",
    "multiple",
)
wrong("nn.attention_bias", [*QKV, floats(2, 4, 13, 13)], "broadcast-mismatch")
