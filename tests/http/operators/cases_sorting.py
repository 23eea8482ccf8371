"""Scans, sorts and searches."""

import numpy as np
from table import SPECIALS, bools, case, floats, ints, wrong

X = floats(3, 4, 5)
TIES = ints(4, 9, low=0, high=3).astype(np.float32)
EXTREMES = np.array([2**63 - 1, -1, -(2**63), 0, 2**53 + 1, 2**53], np.int64)


def scan(function, axis=None, exclusive=False):
    def oracle(x):
        x, along = (x.ravel(), 0) if axis is None else (x, axis)
        totals = np.moveaxis(function.accumulate(x, along, dtype=x.dtype), along, 0)
        if exclusive:
            totals = np.concatenate([np.full_like(totals[:1], function.identity), totals[:-1]])
        return np.moveaxis(totals, 0, along)

    return oracle


for op, function in (("cumsum", np.add), ("cumprod", np.multiply)):
    for attrs in ({}, {"axis": 0}, {"axis": -1}, {"axis": 1, "exclusive": True}):
        case(op, [X], scan(function, **attrs), **attrs)
    for x in (floats(), floats(2, 0), SPECIALS[::-1], ints(40, low=50, high=99, dtype="int8")):
        case(op, [x], scan(function))
        case(op, [x], scan(function, exclusive=True), exclusive=True)
    case(op, [ints(3, 1100)], scan(function, 0), axis=0)
    wrong(op, [X], "axis-out-of-range", "[-3, 2]", axis=3)
case("cumsum", [bools(2, 6)], lambda x: x.cumsum(1, np.int32), axis=1, dtype="int32")


def order(x, axis=-1, descending=False):
    """Stable either way: equal elements keep their order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def top(k, axis=-1, largest=True):
    def oracle(x):
        positions = order(x, axis, largest).take(range(k), axis)
        return np.take_along_axis(x, positions, axis), positions.astype(np.int32)

    return oracle


LONG_LINES = (floats(2, 100), floats(3000), ints(2, 1500, low=-300, high=300))
UNSIGNED = EXTREMES.view(np.uint64)
for x in (TIES, SPECIALS, EXTREMES, UNSIGNED, bools(9), floats(2, 0), floats(0, 2), *LONG_LINES):
    case("sort", [x], np.sort)
    case("argsort", [x], lambda x: order(x).astype(np.int32))
    case("argsort", [x], lambda x: order(x, -1, True), descending=True, dtype="int64")
case("sort", [X], lambda x: -np.sort(-x, 0), axis=0, descending=True)
case("argsort", [np.tile(EXTREMES, 60)], order, dtype="int64")
case("argsort", [TIES, 2], lambda x, _: order(x, 0)[:2], axis=0, dtype="int64")
wrong("sort", [floats()], "axis-out-of-range", "no axes")
wrong("argsort", [TIES, 10], "shape-mismatch", "cannot take 10")
for x in (ints(300, 3, low=0, high=2), TIES):
    case("argsort_rows", [x], lambda x: np.lexsort(x.T[::-1]))
wrong("argsort_rows", [X], "rank-mismatch", "rank 2")

for x in (TIES, SPECIALS, np.arange(500, dtype=np.int32), *LONG_LINES):
    case("topk", [x], top(3), k=3)
case("topk", [X], top(2, 1, False), k=2, axis=1, largest=False)
case("topk", [X], lambda x: top(1)(x)[0], ret_type="values")
case("topk", [X], lambda x: order(x, -1, True), k=0, ret_type="indices", dtype="int64")
case("topk", [X], top(5), skip=["symbolic"], k=6)
wrong("topk", [X], "invalid-attribute", '"values"', ret_type="value")


def lower_middle(x, axis):
    return order(x, axis).take([(x.shape[axis] - 1) // 2], axis)


def median(x):
    return np.take_along_axis(x, lower_middle(x, 1), 1), lower_middle(x, 1)


case("median", [X], median, axis=1, keepdims=True)
case("median", [TIES], lambda x: tuple(part[:, 0] for part in median(x)), axis=-1)
case("median", [X], lambda x: np.sort(x, None)[29])
case("median", [X], lambda x: np.median(x, (0, 2)), axis=[0, 2])
case("median", [ints()], lambda x: x)
case("median", [np.roll(SPECIALS, 2)], lambda x: (np.float64("nan"), np.int64(2)), axis=0)
wrong("median", [floats(2, 0)], "shape-mismatch", "must not be empty", axis=1)


def unique(x, is_sorted=True, index=False, inverse=False, counts=False, axis=None):
    values, firsts, groups, sizes = np.unique(x, True, True, True, axis)
    listed = np.arange(len(firsts)) if is_sorted else np.argsort(firsts)
    extras = (firsts[listed], np.argsort(listed)[groups.ravel()], sizes[listed])
    asked = [extra for extra, wanted in zip(extras, (index, inverse, counts)) if wanted]
    return (values.take(listed, axis or 0), *asked) if asked else values.take(listed, axis or 0)


for x in (TIES, np.tile(SPECIALS, 2), floats(), floats(0, 2), bools(5), ints(700)):
    case("unique", [x], unique)
    case("unique", [x, False, True, True, True], unique)
case("unique", [TIES, True, False, True], unique)
for is_sorted in (True, False):
    case("unique", [ints(2, 12, 1, low=0, high=1), is_sorted, True, True, True, -2], unique)
    case("unique", [bools(9, 2).astype(np.float32), is_sorted, False, False, True, 0], unique)
wrong("unique", [X, True, False, False, False, 3], "axis-out-of-range", "axis 3")

for x in (bools(3, 4, 2), SPECIALS, floats(), floats(2, 0), ints(3, 700), np.zeros(4, np.int8)):
    case("nonzero", [x], lambda x: np.stack(np.atleast_1d(x).nonzero()))

EDGES = np.array([-2.5, 0, 0, 1.5], np.float32)
for x in (SPECIALS, X, floats(), floats(0), ints(6, low=-3, high=3)):
    case("bucketize", [x, EDGES], lambda x, edges: np.searchsorted(edges, x))
    case(
        "bucketize",
        [x, EDGES],
        lambda x, edges: np.searchsorted(edges, x, "right").astype(np.int32),
        right=True,
        out_int32=True,
    )
case("bucketize", [X, floats(0)], lambda x, _: np.zeros(x.shape, np.int64))
wrong("bucketize", [X, X], "rank-mismatch", "rank 1")
case(
    "search_sorted",
    [np.sort(ints(3, 6)), ints(8), ints(8, low=0, high=2)],
    lambda table, values, rows: (table[rows] < values[:, None]).sum(1),
)
wrong("search_sorted", [TIES, X], "shape-mismatch", "`rows`")

PROBABILITIES = np.array([[0.25, 0, 0.5, 0.25], [0, 0.5, 0.25, 0.125]], np.float32)
SAMPLES = np.array([[0], [0.25], [0.875], [0], [0.625], [0.9375]], np.float32)
ROWS = np.array([[0], [0], [0], [1], [1], [1]])
case(
    "multinomial_from_uniform",
    [PROBABILITIES, SAMPLES, ROWS],
    lambda *_: np.array([[0], [2], [3], [1], [2], [3]]),
)
wrong("multinomial_from_uniform", [PROBABILITIES, SAMPLES, ROWS + 1], "index-out-of-range", "2")
wrong("multinomial_from_uniform", [PROBABILITIES, SAMPLES, ROWS[:2]], "shape-mismatch", "equal")
wrong("multinomial_from_uniform", [floats(2, 0), SAMPLES, ROWS], "shape-mismatch", "empty")
wrong("multinomial_from_uniform", [PROBABILITIES, SAMPLES[:, 0], ROWS], "rank-mismatch", "rank 2")
