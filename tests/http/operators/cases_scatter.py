"""Scatters and advanced indexing."""

import numpy as np
from table import SPECIALS, bools, case, floats, ints, wrong

X = floats(4, 3, 5)
REDUCTIONS = {
    "update": lambda old, new: new,
    "add": np.add,
    "mul": np.multiply,
    "mean": lambda old, new: (old + new) / 2,
    "min": np.minimum,
    "max": np.maximum,
}


def indices(extent, *shape, dtype="int64"):
    return ints(*shape, low=-extent, high=extent - 1, dtype=dtype)


def scatter_elements(axis, reduction):
    def oracle(x, positions, updates):
        out = x.copy()
        for at in np.ndindex(positions.shape):
            target = (*at[:axis], positions[at], *at[axis + 1 :])
            out[target] = REDUCTIONS[reduction](out[target], updates[at])
        return out

    return oracle


def scatter_nd(reduction):
    def oracle(x, points, updates):
        out = x.copy()
        for at in np.ndindex(points.shape[:-1]):
            out[tuple(points[at])] = REDUCTIONS[reduction](out[tuple(points[at])], updates[at])
        return out

    return oracle


for name in REDUCTIONS:
    for axis, args in (
        (1, [X, indices(3, 3, 4, 5), floats(3, 4, 5)]),
        (0, [SPECIALS, np.arange(7)[::-1], SPECIALS]),
        (0, [ints(4, dtype="int8"), indices(4, 9, dtype="int16"), ints(9, dtype="int8")]),
    ):
        case("scatter_elements", args, scatter_elements(axis, name), axis=axis, reduction=name)
    case("scatter_nd", [X, indices(3, 2, 4, 2), floats(2, 4, 5)], scatter_nd(name), reduction=name)
case("scatter_elements", [X, indices(1, 0, 3, 5), floats(0, 3, 5)], lambda x, *_: x)
case("scatter_elements", [bools(5), indices(5, 3), bools(3)], scatter_elements(0, "update"))
wrong("scatter_elements", [floats(3), np.array([3]), floats(1)], "index-out-of-range", "index 3")
wrong("scatter_elements", [floats(3), indices(3, 2), floats(1)], "shape-mismatch", "must equal")
wrong("scatter_elements", [floats(3, 1), indices(3, 1, 2), floats(1, 2)], "shape-mismatch", "pass")
wrong("scatter_elements", [X, indices(3, 2), floats(2)], "rank-mismatch", "rank 3")
wrong("scatter_elements", [floats(3), indices(3, 2), ints(2)], "dtype-mismatch", "astype")

for points, updates in (
    (indices(3, 3), floats()),
    (indices(4, 6, 1), floats(6, 3, 5)),
    (indices(3, 0, 2), floats(0, 5)),
    (indices(3, 2, 0), floats(2, 4, 3, 5)),
):
    case("scatter_nd", [X, points, updates], scatter_nd("update"))
wrong("scatter_nd", [X, np.array([[0, 3]]), floats(1, 5)], "index-out-of-range", "axis 1")
wrong("scatter_nd", [X, indices(3, 2, 2), floats(2)], "rank-mismatch", "after the first 2")
wrong("scatter_nd", [X, indices(3, 2, 2), floats(2, 4)], "shape-mismatch", "must equal")


def assigned(x, where, values):
    out = x.copy()
    out[where] = values
    return out


def accumulated(x, where, values):
    out = x.copy()
    np.add.at(out, where, values)
    return out


for bounds, count in (((1, 5, 2), 2), ((-3, 99, 1), 3), ((0, 5, 1), 5), ((2, 2, 1), 0)):
    case(
        "slice_scatter",
        [X, floats(4, 3, count), *bounds],
        lambda x, source, *bounds: assigned(x, (..., slice(*bounds)), source),
        axis=-1,
    )
case("slice_scatter", [X, floats(2, 3, 5), 0, 4, 3], lambda x, y, *_: assigned(x, [0, 3], y))
wrong("slice_scatter", [X, floats(3, 3, 5), 0, 4, 3], "shape-mismatch", "length of the slice")
wrong("slice_scatter", [X, X, 0, 4, 0], "invalid-argument", "at least 1")

POINTS = [indices(4, 2, 1), indices(3, 6, dtype="int32"), indices(5)]
for values in (floats(2, 6), floats()):
    case("index_put", [X, POINTS, values], lambda x, at, y: assigned(x, tuple(at), y))
    case(
        "index_put",
        [X, POINTS, values],
        lambda x, at, y: accumulated(x, tuple(at), y),
        accumulate=True,
    )
wrong("index_put", [X, POINTS[:2], floats()], "rank-mismatch", "3 tensors, not 2")
wrong("index_put", [X, POINTS, floats(5)], "broadcast-mismatch", "[2, 6]")
for at in (POINTS, POINTS[:2], POINTS[:1], [indices(4, 0)], [indices(4)]):
    case("index_tensor", [X, at], lambda x, at: x[tuple(at)])
wrong("index_tensor", [floats(4), POINTS], "rank-mismatch", "at most 1")
wrong("index_tensor", [X, [indices(3, 2), indices(3, 3)]], "broadcast-mismatch")
wrong("index_tensor", [X, [floats(2)]], "invalid-dtype", "integer")
wrong("index_tensor", [X, [np.array([4])]], "index-out-of-range", "index 4")

FAR = np.array([[-4, 0, 5], [1, 1, 3]])
for mode, at, placed, kept in (
    ("fast", FAR % 4 % 3 - 1, FAR % 4 % 3 - 1, 1),
    ("wrap", FAR, FAR % 3, 1),
    ("clip", FAR, FAR.clip(0, 2), 1),
    ("nan", FAR, FAR % 3, (FAR == FAR % 3)[..., None]),
):
    case(
        "grad.take_backward",
        [floats(4, 2, 3, 5), X, at],
        lambda g, x, _, at=placed, kept=kept: accumulated(x * 0, (slice(None), at), g * kept),
        axis=1,
        mode=mode,
    )
case(
    "grad.take_backward",
    [floats(6), floats(4), indices(4, 6)],
    lambda g, x, at: accumulated(x * 0, at, g),
)
wrong("grad.take_backward", [floats(5), floats(4), indices(4, 6)], "shape-mismatch", "must equal")
