import numpy as np
from table import SPECIALS, case, floats, ints, softmax, wrong

X = floats(3, 5, 37)
REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
    "min": np.min,
    "variance": np.var,
    "std": np.std,
}

for name, oracle in REDUCTIONS.items():
    for x in (X, floats(), SPECIALS):
        case(name, [x], oracle)
    case(name, [X], lambda x, f=oracle: f(x, (0, 2), keepdims=True), axis=[0, -1], keepdims=True)
    case(name, [floats(0, 3)], lambda x, f=oracle: f(x, 1), axis=1)
    wrong(name, [X], "axis-out-of-range", "axis 3 is out of range", axis=3)
    wrong(name, [X], "axis-repeated", "[2, -1]", axis=[2, -1])
case("sum", [floats(0, 3)], lambda x: x.sum(0), axis=0)
case("sum", [X], lambda x: x, axis=[])
case("sum", [ints(999, low=0, dtype="int8")], lambda x: x.sum(dtype=np.int8))
case("prod", [X], lambda x: x.prod(1), axis=1)
case("prod", [ints(0)], lambda x: x.prod(dtype=np.int32))

for name in ("argmax", "argmin"):
    oracle = getattr(np, name)
    for x in (X, floats(), SPECIALS[::-1]):
        case(name, [x], oracle)
    case(
        name,
        [ints(4, 9, low=0, high=1)],
        lambda x, f=oracle: f(x, 1, keepdims=True),
        axis=1,
        keepdims=True,
    )
    wrong(name, [floats(2, 0)], "shape-mismatch", "must not be empty", axis=1)

SOFTMAXES = {
    "nn.softmax": (softmax, 1),
    "nn.fast_softmax": (softmax, 50),
    "nn.log_softmax": (lambda x, axis: np.log(softmax(x, axis)), 1),
}
for name, (oracle, looseness) in SOFTMAXES.items():
    skip = ["float64"] if looseness > 1 else []
    for x, axis in (
        (X, -1),
        (X, 1),
        (floats(2, 0), 1),
        (np.float32([[90, 80, -np.inf], [0, np.nan, 1]]), 1),
    ):
        case(
            name,
            [x],
            lambda x, f=oracle, a=axis: f(x, a),
            axis=axis,
            looseness=looseness,
            skip=skip,
        )
    wrong(name, [X], "axis-out-of-range", "axis 3 is out of range", axis=3)
    wrong(name, [X], "axis-out-of-range", "[-3, 2]", axis=-4)


def normalized(x, axes, center=True):
    x = x - x.mean(axes, keepdims=True) if center else x
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + 1e-5)


case("normalize", [X], lambda x: normalized(x, (1, 2)), axis_count=2)
case(
    "nn.layer_norm", [X, floats(37), floats(37)], lambda x, g, b: normalized(x, -1) * g + b, axes=-1
)
case(
    "nn.layer_norm",
    [X, floats(37, 3), floats(37, 3)],
    lambda x, g, b: normalized(x, (0, 2)) * g.T[:, None] + b.T[:, None],
    axes=[2, 0],
)
case(
    "nn.layer_norm",
    [X, floats(37), floats(37)],
    lambda x, *_: normalized(x, -1),
    axes=-1,
    center=False,
    scale=False,
)
case("nn.rms_norm", [X, floats(37)], lambda x, w: normalized(x, -1, center=False) * w)
wrong("nn.layer_norm", [X, floats(5), floats(5)], "shape-mismatch", "must equal 37", axes=-1)
wrong("nn.rms_norm", [X, floats(5, 37)], "rank-mismatch", "`weight`")
