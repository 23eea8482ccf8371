"""Padding, repetition, masks, layouts and quantization."""

import numpy as np
from table import SPECIALS, bools, case, floats, ints, wrong

X = floats(2, 3, 4)
EMPTY = floats(2, 0, 3)

PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
for ours, numpys in PAD_MODES.items():
    for x, pairs in (
        (X, [(0, 1), (2, 0), (1, 3)]),
        (ints(1, 3), [(2, 2), (7, 8)]),
        (floats(0, 2), [(0, 0), (1, 1)]),
        (SPECIALS, [(1, 1)]),
    ):
        case(
            "nn.pad",
            [x],
            lambda x, pairs=pairs, mode=numpys: np.pad(x, pairs, mode),
            pad_width=np.ravel(pairs).tolist(),
            pad_mode=ours,
        )
case(
    "nn.pad",
    [EMPTY],
    lambda _: np.full((2, 1, 3), 1.5),
    pad_width=[0, 0, 1, 0, 0, 0],
    pad_value=1.5,
)
case("nn.pad", [floats(5)], lambda x: np.pad(x[2:], (0, 1)), pad_width=[-2, 1])
case("nn.pad", [floats()], lambda x: x, pad_width=[])
wrong("nn.pad", [X], "invalid-attribute", "pair for each axis", pad_width=[1, 1])
wrong("nn.pad", [floats(2)], "shape-mismatch", "cannot remove 3", pad_width=[-2, -1])
wrong("nn.pad", [floats(0)], "shape-mismatch", "empty", pad_width=[1, 0], pad_mode="reflect")

for x in (X, EMPTY, floats(), bools(3)):
    case("repeat", [x], lambda x: x.repeat(2), repeats=2)
    for repeats in ([2], [2, 1, 3, 2], [0, 2]):
        case("tile", [x], lambda x, repeats=repeats: np.tile(x, repeats), repeats=repeats)
case("repeat", [X], lambda x: x.repeat(3, 1), repeats=3, axis=-2)
case("repeat", [X], lambda x: x.repeat(0, 2), repeats=0, axis=2)
wrong("repeat", [X], "invalid-attribute", "negative", repeats=-1)
wrong("tile", [X], "invalid-attribute", "negative", repeats=[2, -1])
wrong("tile", [X], "limit-exceeded", repeats=[1] * 17)

for x in (X, EMPTY):
    case("flip", [x], lambda x: x[:, ::-1], axis=1)
    case("flip", [x], lambda x: x[::-1, :, ::-1], axis=[0, -1])
wrong("flip", [X], "axis-out-of-range", "[-3, 2]", axis=3)


def reverse_rows(x, lengths):
    return np.stack([np.concatenate([row[:n][::-1], row[n:]]) for row, n in zip(x, lengths)])


LENGTHS = np.array([0, 1, 3, 4, 9], np.int32)
case("reverse_sequence", [floats(5, 4, 2), LENGTHS], reverse_rows)
case(
    "reverse_sequence",
    [floats(4, 5), LENGTHS],
    lambda x, lengths: reverse_rows(x.T, lengths).T,
    seq_axis=0,
    batch_axis=-1,
)
wrong("reverse_sequence", [X, LENGTHS], "shape-mismatch", "must equal")
wrong("reverse_sequence", [X, ints(2, dtype="int16")], "invalid-dtype", "int32 or int64")
wrong("reverse_sequence", [X, ints(2)], "axis-repeated", "both", seq_axis=0)

for indexing in ("ij", "xy"):
    for vectors in ([floats(2), floats(3), floats(4)], [ints(3)], [floats(0), floats(2)]):
        case(
            "meshgrid",
            [vectors],
            lambda vectors, indexing=indexing: tuple(np.meshgrid(*vectors, indexing=indexing)),
            indexing=indexing,
        )
wrong("meshgrid", [[floats(2), X]], "rank-mismatch", "field 1")


def pixel_shuffle(x):
    out = np.zeros((*x.shape[:-3], x.shape[-3] // 4, x.shape[-2] * 2, x.shape[-1] * 2))
    for row, column in np.ndindex(2, 2):
        out[..., row::2, column::2] = x[..., 2 * row + column :: 4, :, :]
    return out


for x in (floats(2, 8, 3, 5), floats(4, 1, 2), floats(0, 4, 2, 2)):
    case("nn.pixel_shuffle", [x], pixel_shuffle, upscale_factor=2)
wrong("nn.pixel_shuffle", [X], "shape-mismatch", "divide by 4", upscale_factor=2)
wrong("nn.pixel_shuffle", [X], "invalid-attribute", "at least 1", upscale_factor=0)
wrong("nn.pixel_shuffle", [floats(4, 4)], "rank-mismatch", "at least 3", upscale_factor=2)

for x, shape, axes in (
    (X, [3, 1], (0, 2)),
    (X, [], None),
    (X, [2, 3, 4], ()),
    (EMPTY, [2, 1, 3], 1),
):

    def collapse(x, _, shape=shape, axes=axes):
        return x.sum(axes).reshape(shape)

    case("collapse_sum_to", [x, shape], collapse)
    case("collapse_sum_like", [x, floats(*shape)], collapse)
wrong("collapse_sum_to", [X, [2, 4]], "broadcast-mismatch", "not 2")
wrong("collapse_sum_like", [floats(4), X], "rank-mismatch", "at least 3")

for op, oracle in (("tril", np.tril), ("triu", np.triu)):
    for args in ([X], [X, 1], [bools(4, 2), -1], [EMPTY], [np.tile(SPECIALS, (7, 1))], [X, 99]):
        case(op, args, oracle)
    case(op, [X, np.array(-1)], oracle)
    wrong(op, [floats(3)], "rank-mismatch", "at least 2")
for args in ([3], [2, 4, 1], [4, 2, -2], [0]):
    case("eye", args, np.eye)
case("eye", [2, None, 1], lambda *_: np.eye(2, k=1, dtype=bool), dtype="bool")
wrong("eye", [2, -1], "invalid-dimension", "`m`")
case("eye_like", [floats(3, 4)], lambda _: np.eye(3, 4))
case("eye_like", [floats(3, 2), -1], lambda *_: np.eye(3, 2, -1, np.int8), dtype="int8")
wrong("eye_like", [X], "rank-mismatch", "rank 2")

ON, OFF = ({"prim": value, "dtype": "float32"} for value in (2.5, -1.0))
for x in (ints(2, 3, low=-1, high=4), ints(low=0, high=3, dtype="uint8"), ints(0)):
    case(
        "one_hot", [x, ON, OFF], lambda x, *_: np.where(x[..., None] == range(4), 2.5, -1), depth=4
    )
case(
    "one_hot",
    [np.array([2, 0]), 1, 0],
    lambda *_: np.array([[0, 1], [0, 0], [1, 0]]),
    depth=3,
    axis=0,
)
wrong("one_hot", [ints(2), 1, 0], "invalid-attribute", "at least 1", depth=0)
wrong("one_hot", [ints(2), ON, 0], "dtype-mismatch", depth=2)
wrong("one_hot", [ints(2), 1, 0], "axis-out-of-range", "[-2, 1]", depth=2, axis=2)

for size in (0, 1, 2, 9):
    case("hamming_window", [size, False, 0.54, 0.46], lambda n, *_: np.hamming(n), dtype="float32")
case("hamming_window", [8, True, 0.5, 0.5], lambda *_: np.hanning(9)[:8], dtype="float64")
case("hamming_window", [1, True, 0.5, 0.5], lambda *_: np.ones(1), dtype="float32")
wrong("hamming_window", [4, True, 0.5, 0.5], "invalid-dtype", "float", dtype="int32")


def moved(*to):
    return {"from": ["a", "b", "c"], "to": list(to)}


for index_map, oracle in (
    (moved("c", "a", "b"), lambda x: x.transpose(2, 0, 1)),
    (moved("a", "c // 2", "b", "c % 2"), lambda x: x.reshape(2, 3, 2, 2).transpose(0, 2, 1, 3)),
    (moved("a", "b * 4 + c"), lambda x: x.reshape(2, 12)),
    (moved("1 - a", 0, "b", "c"), lambda x: x[::-1, None]),
):
    case("layout_transform", [X], oracle, index_map=index_map)
case(
    "layout_transform",
    [X],
    lambda x: np.pad(x, [(0, 0), (0, 0), (0, 2)], constant_values=7).reshape(2, 3, 2, 3),
    index_map=moved("a", "b", "c // 3", "c % 3"),
    pad_value=7,
)
case("layout_transform", [EMPTY], lambda x: x.transpose(1, 0, 2), index_map=moved("b", "a", "c"))
for index_map, code, phrase in (
    (moved("a", "b", "d"), "invalid-attribute", "`d`"),
    (moved("a", "b * c"), "invalid-attribute", "constants"),
    (moved("a", "b", "c // 2"), "invalid-attribute", "one place"),
    (moved("a", "b"), "shape-mismatch", "drops"),
    (moved("a - 1", "b", "c"), "index-out-of-range", "negative"),
    ({"from": ["a", "a", "b"], "to": ["a"]}, "invalid-attribute", "distinct"),
    ({"from": ["a"], "to": ["a"]}, "rank-mismatch", "rank 1"),
    ("a, b", "invalid-attribute", "must look like"),
):
    wrong("layout_transform", [X], code, phrase, index_map=index_map)
wrong(
    "layout_transform",
    [ints(1, 1, 1)],
    "invalid-attribute",
    "`pad_value`",
    index_map=moved("a", "b", "c"),
    pad_value=0.5,
)

HALF = np.array(0.5, np.float32)
SCALES = np.array([0.5, 0.25, 0.0078125], np.float32)
ZEROS = np.array([1, 0, -3], np.int8)
case(
    "quantize",
    [np.array([0.25, 0.75, 1.25, 99, -np.inf, np.nan], np.float32), HALF, np.array(1, np.uint8)],
    lambda *_: np.array([1, 3, 3, 199, 0, 0], np.uint8),
    out_dtype="uint8",
)
case(
    "quantize",
    [X, SCALES, ZEROS],
    lambda x, s, z: (np.round(x / s[:, None]) + z[:, None]).clip(-128, 127).astype(np.int8),
    axis=1,
)
case("quantize", [HALF, HALF, ZEROS[:1]], lambda *_: np.int8(2))
wrong("quantize", [X, SCALES, ZEROS], "shape-mismatch", "must be 1 or equal")
wrong("quantize", [X, HALF, ZEROS[:1]], "invalid-dtype", "integer", out_dtype="float32")
for x in (ints(2, 3, low=-128, high=127, dtype="int8"), ints(0, 3), ints(3, dtype="int16")):
    case(
        "dequantize",
        [x, SCALES, ZEROS],
        lambda x, scale, zero: ((x.astype(float) - zero) * scale).astype(np.float32),
    )
case(
    "dequantize",
    [np.array([2**30 + 1, 0], np.int32), HALF, np.array(2**30, np.int32)],
    lambda *_: np.array([0.5, -65504], np.float16),
    out_dtype="float16",
)
wrong("dequantize", [ints(3), floats(3, 3), ZEROS], "rank-mismatch", "rank 1")
wrong("dequantize", [ints(3), SCALES, ZEROS], "invalid-dtype", "float", out_dtype="int8")
