"""Transposed convolution, adaptive pooling, and the gradients of pooling."""

import math
from functools import partial

import numpy as np
from table import case, floats, ints, wrong


def meetings(places, size, extents, strides, padding, dilation):
    """Each place of a window and offset in it that meet the image, and the position there."""
    for place in np.ndindex(*places):
        for offset in np.ndindex(*size):
            at = np.multiply(place, strides) + np.multiply(offset, dilation) - padding[: len(size)]
            if (at >= 0).all() and (at < extents).all():
                yield place, offset, tuple(at)


def unfold(x, shape, **window):
    places, size = shape[: x.ndim - 2], shape[x.ndim - 2 :]
    out = np.zeros((len(x), *shape, x.shape[1]), x.dtype)
    for place, offset, at in meetings(places, size, x.shape[2:], **window):
        out[(slice(None), *place, *offset)] = x[(..., *at)]
    return out


def overlap_add(patches, extents, **window):
    rank = len(extents)
    out = np.zeros((len(patches), patches.shape[-1], *extents), patches.dtype)
    places, size = patches.shape[1 : 1 + rank], patches.shape[1 + rank : -1]
    for place, offset, at in meetings(places, size, extents, **window):
        out[(..., *at)] += patches[(slice(None), *place, *offset)]
    return out


for window in [
    {"strides": [1, 1], "padding": [1, 0], "dilation": [1, 1]},
    {"strides": [2, 4], "padding": [0, 3], "dilation": [3, 2]},
]:
    case("unfold", [floats(2, 3, 5, 6), [4, 3, 2, 3]], partial(unfold, **window), **window)
    patches = floats(2, 4, 3, 2, 3, 3)
    case("overlap_add", [patches, [7, 9]], partial(overlap_add, **window), **window)
case("overlap_add", [floats(1, 0, 2, 3), [4]], lambda *_: np.zeros((1, 3, 4)))
wrong("unfold", [floats(2, 3, 5), [4]], "rank-mismatch")
wrong("overlap_add", [floats(2, 3, 5), [4]], "rank-mismatch")


def transposed(x, weight, groups=1, output_padding=0, **window):
    rank, size, padding = x.ndim - 2, weight.shape[2:], window["padding"]
    extents = np.subtract(x.shape[2:], 1) * window["strides"] + output_padding + 1
    extents += np.subtract(size, 1) * window["dilation"] - padding[:rank] - padding[rank:]
    out = np.zeros((len(x), groups * weight.shape[1], *extents), x.dtype)
    for place, offset, at in meetings(x.shape[2:], size, extents, **window):
        pixels, taps = x[(..., *place)], weight[(..., *offset)]
        pairs = zip(np.split(pixels, groups, 1), np.split(taps, groups), strict=True)
        out[(..., *at)] += np.concatenate([a @ b for a, b in pairs], 1)
    return out


for data, weight, strides, padding, dilation, more in [
    ((2, 3, 5), (3, 4, 3), [1], [1, 0], [2], {}),
    ((2, 3, 5), (3, 4, 2), [1], [2, 0], [1], {}),
    ((1, 4, 5), (4, 3, 2), [3], [0, 1], [1], {"groups": 2, "output_padding": [2]}),
    ((0, 3, 5), (3, 4, 3), [2], [0, 0], [1], {}),
    ((2, 19, 4, 5), (19, 17, 4, 4), [2, 2], [1, 1, 1, 1], [1, 1], {}),
    ((1, 4, 4, 5), (4, 3, 3, 2), [1, 1], [1, 0, 2, 1], [1, 2], {"groups": 2}),
    ((2, 5, 3, 4), (5, 1, 3, 3), [2, 3], [1, 0, 0, 2], [2, 1], {"groups": 5}),
    ((1, 2, 2, 3, 2), (2, 3, 2, 1, 3), [2, 1, 2], [0, 0, 1, 1, 0, 0], [1, 1, 2], {}),
]:
    attrs = {"strides": strides, "padding": padding, "dilation": dilation, **more}
    op = f"nn.conv{len(strides)}d_transpose"
    case(op, [floats(*data), floats(*weight)], partial(transposed, **attrs), **attrs)

STRIDED = {"strides": [2, 2], "padding": [0, 1, 1, 0], "dilation": [1, 1]}
case(
    "nn.conv2d_transpose",
    [floats(1, 3, 4, 2), floats(3, 3, 5, 2)],
    lambda x, w: transposed(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), **STRIDED),
    data_layout="NHWC",
    kernel_layout="HWOI",
    out_layout="NCHW",
    **STRIDED,
)
case(
    "nn.conv2d_transpose",
    [ints(1, 3, 2, 2, low=99, high=127, dtype="int8"), ints(3, 2, 3, 3, dtype="int8")],
    lambda x, w: transposed(x.astype(np.int32), w.astype(np.int32), **STRIDED),
    out_dtype="int32",
    **STRIDED,
)
operands = [floats(1, 3, 4), floats(3, 2, 2)]
wrong("nn.conv1d_transpose", [floats(1, 2, 4), operands[1]], "shape-mismatch", "input channels")
wrong("nn.conv1d_transpose", operands, "shape-mismatch", "2 groups", groups=2)
wrong("nn.conv1d_transpose", operands, "invalid-attribute", "at least 1", groups=0)
wrong("nn.conv1d_transpose", operands, "invalid-attribute", "stride", output_padding=1)
wrong("nn.conv1d_transpose", operands, "shape-mismatch", "5 positions", padding=3)


def adaptive(x, size):
    out = np.zeros((*x.shape[:2], *size))
    for place in np.ndindex(*size):
        bounds = zip(place, x.shape[2:], size, strict=True)
        spans = [slice(i * n // m, math.ceil((i + 1) * n / m)) for i, n, m in bounds]
        out[(..., *place)] = x[(..., *spans)].mean(tuple(range(2, x.ndim)))
    return out.astype(x.dtype)


one_nan = floats(1, 2, 7)
one_nan[0, 0, 3] = np.nan
for x, size in [
    (one_nan, [3]),
    (floats(2, 2, 3), [7]),
    (floats(2, 3, 6, 7), [3, 5]),
    (floats(2, 3, 6, 7), [1, 1]),
    (floats(0, 3, 6, 7), [4, 4]),
    (ints(1, 2, 5, 6), [2, 4]),
    (floats(1, 2, 5, 4, 3), [3, 2, 4]),
]:
    case(f"nn.adaptive_avg_pool{len(size)}d", [x], partial(adaptive, size=size), output_size=size)
case("nn.adaptive_avg_pool1d", [floats(2, 3, 4)], lambda x: x.swapaxes(1, 2), out_layout="NWC")
wrong("nn.adaptive_avg_pool1d", [floats(2, 3, 0)], "shape-mismatch", "nothing", output_size=2)
wrong("nn.adaptive_avg_pool2d", [floats(2, 3, 4, 4)], "invalid-attribute", output_size=[1, 2, 3])


def pool_backward(gradient, x, op, pool_size, count_include_pad=False, ceil_mode=False, **window):
    out, padding = np.zeros_like(x), window["padding"]
    met = list(meetings(gradient.shape[2:], pool_size, x.shape[2:], **window))
    padded = np.add(x.shape[2:], padding[:2]) + padding[2:]
    counted = list(meetings(gradient.shape[2:], pool_size, padded, **window | {"padding": [0, 0]}))
    for n, c, *place in np.ndindex(*gradient.shape):
        taps = [(n, c, *at) for p, _, at in met if list(p) == place]
        count = sum(list(p) == place for p, _, _ in (counted if count_include_pad else met))
        if op == "max" and taps:
            taps, count = [taps[np.argmax([x[tap] for tap in taps])]], 1
        for tap in taps:
            out[tap] += gradient[(n, c, *place)] / count
    return out


ties = ints(2, 2, 6, 7, low=0, high=2).astype(np.float32)
ties[0, 0, 2, 2] = np.nan
for pooled, size, strides, padding, dilation, more in [
    ((3, 3), [2, 2], [2, 2], [0, 0, 0, 0], [1, 1], {}),
    ((4, 4), [3, 3], [2, 2], [1, 1, 1, 1], [1, 1], {"ceil_mode": True}),
    ((4, 4), [3, 3], [2, 2], [1, 1, 1, 1], [1, 1], {"ceil_mode": True, "count_include_pad": True}),
    ((5, 9), [2, 1], [1, 1], [1, 2, 0, 0], [2, 1], {}),
]:
    attrs = {"pool_size": size, "strides": strides, "padding": padding, "dilation": dilation} | more
    for kind in ("max", "avg"):
        oracle = partial(pool_backward, op=kind, **attrs)
        case(f"grad.{kind}_pool2d_backward", [floats(2, 2, *pooled), ties], oracle, **attrs)
wrong("grad.max_pool2d_backward", [floats(2, 2, 3, 3), ties], "shape-mismatch", "pooled data")
case(
    "pool",
    [np.float32([[[3, 3, 9, np.nan, 1, 2]]])],
    lambda _: np.int64([[[-1, 0, 3, 5]]]),
    mode="argmax",
    pool_size=2,
    strides=2,
    padding=[2, 0],
)
