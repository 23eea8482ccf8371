import numpy as np
from table import bools, case, floats, ints, wrong

X = floats(2, 3, 4)
LONGEST = 2**63 - 1


def longs(*values):
    return np.array(values, np.int64)


for x in (X, floats(), floats(0, 3)):
    case("size", [x], lambda x: np.int64(x.size))
    case("shape_of", [x], lambda x: list(x.shape))
    case("flatten", [x], np.ravel)
    case("permute_dims", [x], np.transpose)
    case("zeros_like", [x], np.zeros_like)
    case("ones_like", [x], lambda x: np.ones(x.shape, np.int8), dtype="int8")
    case("full_like", [x, 2.5], np.full_like)
wrong("size", [{"shape": [2]}], "argument-kind", "match_cast")
wrong("size", [[X, X]], "argument-kind", "match_cast")
case("shape_to_tensor", [[2, 3]], lambda _: longs(2, 3))
case("tensor_to_shape", [longs(2, 0, 3)], lambda x: x.tolist())
wrong("tensor_to_shape", [longs(2, -1)], "invalid-dimension", "-1")
case("item", [ints(1, 1)], lambda x: x.item())
wrong("item", [ints(2)], "shape-mismatch", "one element")

case("reshape", [X, [0, -1]], lambda x, _: x.reshape(2, 12))
case("reshape", [X, [-1, 0, 2]], lambda x, _: x.reshape(4, 3, 2))
case("reshape", [floats(0, 3, 4), [0, -1]], lambda x, _: x.reshape(0, 12))
case("reshape", [floats(3, 0), [0, 3]], np.reshape, allowzero=True)
case("reshape", [bools(1, 1), []], np.reshape)
wrong("reshape", [X, [-1, -1]], "invalid-argument", "only one dimension can be -1")
wrong("reshape", [X, [-2, 12]], "invalid-argument", "negative")
wrong("reshape", [X, [2, 3, 4, 0]], "invalid-argument", "no dimension to copy")
wrong("reshape", [X, [5, -1]], "shape-mismatch", "24 elements do not divide by 5")
wrong("reshape", [X, [5, 5]], "shape-mismatch", "24 elements")
case("nn.batch_flatten", [X], lambda x: x.reshape(2, 12))
case("expand_dims", [X], lambda x: x[None, :, :, :, None], axis=[0, -1])
wrong("expand_dims", [X], "axis-repeated", "[1, -4]", axis=[1, -4])
case("squeeze", [floats(1, 3, 1)], np.squeeze)
case("squeeze", [floats(1, 3, 1)], lambda x: x[0], axis=0)
wrong("squeeze", [X], "shape-mismatch", "must be 1", axis=1)
case("permute_dims", [floats(35, 2, 33)], lambda x: x.transpose(2, 1, 0), axes=[-1, 1, 0])
wrong("permute_dims", [X], "rank-mismatch", "[1, 0]", axes=[1, 0])
case("broadcast_to", [floats(3, 1), [2, 3, 4]], np.broadcast_to)
wrong("broadcast_to", [floats(3, 2), [3, 4]], "broadcast-mismatch", "must be 4 or 1")

case("concat", [[X, floats(2, 0, 4), floats(2, 1, 4)]], lambda xs: np.concatenate(xs, 1), axis=-2)
case("concat", [[ints(2), ints(3)]], np.concatenate, axis=None)
case("stack", [[X, floats(2, 3, 4)]], lambda xs: np.stack(xs, -1), axis=-1)
case("stack", [[ints(), ints()]], np.stack)
wrong("concat", [[X, floats(2, 3, 5)]], "shape-mismatch", "axis 2")
wrong("concat", [[X, floats(2)]], "rank-mismatch", "`tensors`")
wrong("concat", [[X, ints(2, 3, 4)]], "dtype-mismatch", "float32 and int32")
wrong("concat", [[X, {"shape": [1]}]], "argument-kind", "field 1")
wrong("concat", [[X]], "invalid-attribute", "vectors", axis=None)
wrong("concat", [X, X], "argument-count", "one tuple")

for begin, end, step in [
    (1, 5, 1),
    (-3, 99, 2),
    (5, 2, 1),
    (-1, -LONGEST, -1),
    (99, 1, -3),
    (-99, LONGEST, LONGEST),
]:
    case(
        "strided_slice",
        [floats(2, 7), [-1], [begin], [end], [step]],
        lambda x, _, b, e, s: x[:, b[0] : e[0] : s[0]],
    )
    case(
        "dynamic_strided_slice",
        [floats(7), longs(begin), longs(end), longs(step)],
        lambda x, b, e, s: x[b[0] : e[0] : s[0]],
    )
case("strided_slice", [X, [2, 0], [1, 0], [3, 1]], lambda x, *_: x[:1, :, 1:3], assume_inbound=True)
wrong("strided_slice", [X, [0], [0], [9]], "index-out-of-range", assume_inbound=True)
wrong("strided_slice", [X, [0], [0], [1], [0]], "invalid-argument", "stride")
wrong("strided_slice", [X, [0, 1], [0], [1]], "invalid-argument", "`begin`")
wrong(
    "dynamic_strided_slice", [floats(3), longs(0), longs(1), longs(0)], "invalid-argument", "stride"
)
case("slice", [X, 3, 2, -2], lambda x, *_: x[..., 3::-2], axis=2)
wrong("slice", [X, 1, 2], "index-out-of-range")
case("split", [floats(7, 2)], lambda x: (x[:3], x[3:6], x[6:]), indices_or_sections=3)
case("split", [X], lambda x: tuple(np.split(x, [1, 9], 2)), indices_or_sections=[1, 9], axis=2)
wrong("split", [floats(5)], "shape-mismatch", "too short", indices_or_sections=4)
wrong("split", [floats(5)], "invalid-attribute", indices_or_sections=0)

case("take", [X, longs(2, -1, 0)], lambda x, i: np.take(x, i, 1), axis=1)
case("take", [X, ints(0, 2)], lambda x, i: np.take(x, i, 0), axis=0)
for mode in ("wrap", "clip"):
    case("take", [X, ints(2, 5)], lambda x, i, m=mode: np.take(x, i, 1, mode=m), axis=1, mode=mode)
case(
    "take",
    [floats(3, 2), longs(1, 3)],
    lambda x, _: np.stack([x[1], x[1] * np.nan]),
    axis=0,
    mode="nan",
)
wrong("take", [X, longs(3)], "index-out-of-range", "3", axis=1)
wrong("take", [X, longs(0)], "invalid-attribute", '"wrap"', axis=1, mode="warp")
case(
    "gather_elements",
    [X, ints(2, 5, 4, low=-3, high=2)],
    lambda x, i: np.take_along_axis(x, i, 1),
    axis=1,
)
wrong("gather_elements", [X, ints(3, 1, 4, low=0, high=0)], "shape-mismatch", axis=1)
case("gather_nd", [X, ints(5, 2, low=0, high=1)], lambda x, i: x[i[:, 0], i[:, 1]])
case("gather_nd", [X, ints(2, 1, low=0, high=2)], lambda x, i: x[[0, 1], i[:, 0]], batch_dims=1)
wrong("gather_nd", [X, ints(1, 4)], "rank-mismatch", "too many")

case("iota", [5], np.arange)
case("arange", [4], np.arange)
case("arange", [7, -2, -3], np.arange)
case("arange", [3, 1], np.arange)
case("arange", [0.5, 2, 0.25], np.arange)
wrong("arange", [0, 3, 0], "invalid-argument", "step")
case("zeros", [[2, 0]], np.zeros, dtype="bfloat16")
case("ones", [[2, 3]], lambda shape: np.ones(shape, bool), dtype="bool")
case("full", [[2, 3], floats()], np.full, skip=["unranked"])
wrong("zeros", [[2, -1]], "invalid-dimension", "negative", dtype="int8")
