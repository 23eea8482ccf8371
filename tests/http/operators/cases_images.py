"""Resizing, and sampling at a grid."""

import itertools
import math
from functools import partial

import numpy as np
from table import HALVES, case, floats, ints, wrong

COORDINATES = {
    "half_pixel": lambda i, n, m: (i + 0.5) * n / m - 0.5,
    "pytorch_half_pixel": lambda i, n, m: (i + 0.5) * n / m - 0.5 if m > 1 else 0,
    "tf_half_pixel_for_nn": lambda i, n, m: (i + 0.5) * n / m,
    "align_corners": lambda i, n, m: i * (n - 1) / max(m - 1, 1),
    "asymmetric": lambda i, n, m: i * n / m,
}
ROUNDINGS = {
    "round": round,
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda at: math.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: math.floor(at + 0.5),
}


def linear_taps(at):
    return [(i, 1 - abs(at - i)) for i in (math.floor(at), math.floor(at) + 1)]


def cubic_taps(at, alpha=-0.75):
    def weight(d):
        if d <= 1:
            return (alpha + 2) * d**3 - (alpha + 3) * d**2 + 1
        return alpha * (d**3 - 5 * d**2 + 8 * d - 4)

    return [(i, weight(abs(at - i))) for i in range(math.floor(at) - 1, math.floor(at) + 3)]


def resize(x, size, method, coordinate_transformation_mode="half_pixel", **more):
    for axis, m in enumerate(size, 2):
        n = x.shape[axis]
        matrix = np.zeros((m, n))
        for i in range(m):
            at = COORDINATES[coordinate_transformation_mode](i, n, m)
            if method == "nearest_neighbor":
                taps = [(ROUNDINGS[more["rounding_method"]](at), 1)]
            elif method == "linear":
                taps = linear_taps(at)
            else:
                taps = cubic_taps(at, more.get("cubic_alpha", -0.75))
            for j, weight in taps:
                if 0 <= j < n or not more.get("cubic_exclude"):
                    matrix[i, np.clip(j, 0, n - 1)] += weight
        x = np.moveaxis(np.tensordot(matrix / matrix.sum(1, keepdims=True), x, (1, axis)), 0, axis)
    return x


def resizes(x, size, **attrs):
    case(f"image.resize{len(size)}d", [x, size], partial(resize, **attrs), **attrs)


for mode in COORDINATES:
    resizes(floats(2, 2, 4, 5), [7, 1], method="linear", coordinate_transformation_mode=mode)
for rounding in ROUNDINGS:
    nearest = {"method": "nearest_neighbor", "rounding_method": rounding}
    resizes(floats(1, 2, 3, 6), [6, 4], coordinate_transformation_mode="asymmetric", **nearest)
resizes(floats(1, 2, 4, 5), [7, 3], method="cubic")
resizes(floats(1, 2, 4, 5), [7, 9], method="cubic", cubic_exclude=1, cubic_alpha=-0.5)
resizes(floats(1, 2, 3, 4, 2), [5, 2, 3], method="linear")
resizes(floats(1, 1, 3, 4, 2), [5, 2, 3], method="cubic")
resizes(floats(0, 2, 4, 5), [3, 0], method="linear")
case(
    "image.resize2d",
    [ints(1, 2, 3, 2, low=2**60, high=2**61, dtype="int64"), [4, 9]],
    lambda x, _: x.repeat(2, 1).repeat(3, 2),
    layout="NHWC",
    method="nearest_neighbor",
)
case(
    "image.resize2d",
    [np.uint8([[[[0, 255]]]]), [1, 4]],
    lambda *_: np.float32([[[[0, 63.75, 191.25, 255]]]]),
    out_dtype="float32",
)
case(
    "image.resize2d",
    [np.float32([[[[0, 2, 4], [6, 8, 10]]]]), [1, 3]],
    lambda *_: np.float64([[[[5, 7, -1]]]]),
    coordinate_transformation_mode="tf_crop_and_resize",
    roi=[0, 0.5, 1, 1.5],
    extrapolation_value=-1,
)
wrong("image.resize2d", [floats(1, 2, 3, 3), [4]], "rank-mismatch")
wrong("image.resize2d", [floats(1, 2, 0, 3), [4, 4]], "shape-mismatch", "nothing to resize")
wrong("image.resize2d", [floats(1, 2, 3, 3), [4, 4]], "invalid-attribute", "ends", roi=[0, 1])
wrong("image.resize2d", [floats(1, 2, 3, 3), [4, 4]], "invalid-attribute", "linear", method="lin")


def affine_grid(matrices, size, align_corners):
    ends = [1 if align_corners else 1 - 1 / n for n in size]
    axes = [np.linspace(-end, end, n) for end, n in zip(ends, size, strict=True)]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size)])
    return np.tensordot(matrices, points, 1)


for size, aligned in itertools.product(([3, 4], [2, 1, 3]), (True, False)):
    operands = [floats(2, len(size), len(size) + 1), size]
    oracle = partial(affine_grid, align_corners=aligned)
    case("image.affine_grid", operands, oracle, align_corners=aligned)
wrong("image.affine_grid", [floats(2, 3, 3), [3, 4]], "shape-mismatch", "a row for each")


def grid_taps(coordinate, n, method, padding_mode, align_corners):
    low, high = (0, n - 1) if align_corners else (-0.5, n - 0.5)

    def pad(at):
        while padding_mode == "reflection" and low < high and not low <= at <= high:
            at = 2 * (low if at < low else high) - at
        return at if padding_mode == "zeros" else min(max(at, 0), n - 1)

    at = low + (coordinate + 1) / 2 * (high - low)
    if method == "bicubic":
        taps = [(round(pad(i)), weight) for i, weight in cubic_taps(at)]
    else:
        taps = linear_taps(pad(at)) if method == "bilinear" else [(round(pad(at)), 1)]
    return [(i, weight) for i, weight in taps if 0 <= i < n]


def grid_sample(x, grid, layout=None, **how):
    out = np.zeros((*x.shape[:2], *grid.shape[2:]))
    for n, *place in np.ndindex(len(x), *grid.shape[2:]):
        point = zip(grid[(n, ..., *place)][::-1], x.shape[2:], strict=True)
        for taps in itertools.product(*(grid_taps(*axis, **how) for axis in point)):
            at, weights = zip(*taps, strict=True)
            out[(n, ..., *place)] += math.prod(weights) * x[(n, ..., *at)]
    return out


for method, padding, aligned in itertools.product(
    ("nearest", "bilinear", "bicubic"), ("zeros", "border", "reflection"), (True, False)
):
    attrs = {"method": method, "padding_mode": padding, "align_corners": aligned}
    operands = [floats(2, 2, 4, 5), floats(2, 2, 3, 4, low=-2.5, high=2.5)]
    skip = HALVES if method == "nearest" else ()  # so few digits put points on the ties
    case("image.grid_sample", operands, partial(grid_sample, **attrs), skip=skip, **attrs)
attrs = {"method": "bilinear", "padding_mode": "reflection", "align_corners": True}
case(
    "image.grid_sample",
    [floats(1, 2, 3, 1, 4), floats(1, 3, 2, 2, 3)],
    partial(grid_sample, **attrs),
    layout="NCDHW",
    **attrs,
)
case(
    "image.grid_sample",
    [floats(1, 1, 2, 2), np.float32([[[[np.nan, np.inf, -1e4]], [[0, 0, 0]]]])],
    lambda *_: np.float64([[[[np.nan, 0, 0]]]]),
)
case(
    "image.grid_sample", [floats(2, 3, 2, 2), floats(2, 2, 0, 4)], lambda *_: np.zeros((2, 3, 0, 4))
)
wrong("image.grid_sample", [floats(1, 1, 2, 2), floats(1, 3, 3, 2)], "shape-mismatch", "a grid is")
wrong("image.grid_sample", [floats(1, 1, 2, 2), floats(2, 2, 3, 3)], "shape-mismatch", "batch")
