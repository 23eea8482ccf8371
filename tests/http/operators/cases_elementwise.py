import math

import numpy as np
from table import HALVES, OTHER_FLOATS, SPECIALS, bools, case, floats, ints, wrong

erf = np.vectorize(math.erf, otypes=[float])
LIMITS = np.array([-(2**31), 2**31 - 1, 0, -1, 7], np.int32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FLOAT_FUNCTIONS = {
    **{
        name: getattr(np, name)
        for name in ["cos", "cosh", "exp", "log", "sin", "sinh", "sqrt", "tan", "tanh"]
    },
    **{
        name: getattr(np, f"arc{name[1:]}")
        for name in ["acos", "acosh", "asin", "asinh", "atan", "atanh"]
    },
    "erf": erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": sigmoid,
    "nn.selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
    "nn.leakyrelu": lambda x: np.where(x > 0, x, 0.01 * x),
    "nn.softplus": lambda x: np.where(x > 20, x, np.logaddexp(x, 0)),
}
NUMBER_FUNCTIONS = {
    **{
        name: getattr(np, name)
        for name in ["abs", "ceil", "floor", "negative", "round", "sign", "square", "trunc"]
    },
    **{name: getattr(np, name) for name in ("isfinite", "isinf", "isnan")},
    "nn.relu": lambda x: np.maximum(x, 0),
    "nn.relu6": lambda x: np.clip(x, 0, 6),
}
for name, oracle in (FLOAT_FUNCTIONS | NUMBER_FUNCTIONS).items():
    for x in (floats(3, 37, low=-1.4, high=1.4), SPECIALS, floats(), floats(0, 2)):
        case(name, [x], oracle)
for name, oracle in NUMBER_FUNCTIONS.items():
    case(name, [LIMITS], oracle)
for name in FLOAT_FUNCTIONS:
    wrong(name, [ints(2)], "invalid-dtype", "astype")

case("nn.silu", [floats(70)], lambda x: x * sigmoid(x))
case("nn.gelu", [floats(70)], lambda x: x * (1 + erf(x / math.sqrt(2))) / 2)
case(
    "nn.gelu_tanh",
    [floats(70)],
    lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
)
case(
    "nn.softplus",
    [floats(9)],
    lambda x: np.where(2 * x > 1, x, np.logaddexp(2 * x, 0) / 2),
    beta=2,
    threshold=1,
)
case("nn.prelu", [floats(2, 3, 4), floats(3)], lambda x, a: np.where(x > 0, x, x * a[:, None]))
wrong("nn.prelu", [floats(2, 3), floats(4)], "broadcast-mismatch")
case("nn.dropout", [floats(2, 3)], lambda x: (x, np.ones_like(x)), rate=0)
wrong("nn.dropout", [floats(2)], "invalid-attribute", "rate", rate=2)

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ARITHMETIC = {
    **{name: getattr(np, name) for name in ["add", "subtract", "multiply", "maximum", "minimum"]},
    **{name: getattr(np, name) for name in COMPARISONS},
}
for name, oracle in ARITHMETIC.items():
    case(name, [floats(2, 1, 19), floats(3, 1)], oracle)
    case(name, [SPECIALS[:, None], SPECIALS], oracle)
    case(name, [LIMITS[:, None], LIMITS], oracle)
    case(name, [ints(0, 3, dtype="uint8"), ints(low=0, dtype="uint8")], oracle)
    wrong(name, [floats(2, 3), floats(4)], "broadcast-mismatch", "parameter `x1`")
for name in COMPARISONS:
    case(name, [floats(9), ints(9, low=-1, high=1)], getattr(np, name))
wrong("add", [floats(2), ints(2)], "dtype-mismatch", "astype")
wrong("add", [floats(2)], "argument-count", "takes 2 arguments (x1, x2), but got 1")
wrong("add", [floats(2), {"shape": [2]}], "argument-kind", "`x2`")
case("add", [floats(3), 1.5], np.add)
case("add", [{"prim": 2, "dtype": "int64"}, {"prim": 3, "dtype": "int64"}], lambda *_: 5)
case("less", [{"prim": 2.5, "dtype": "float32"}, 3], lambda *_: True)

DIVISIONS = {"mod": np.fmod, "floor_mod": np.mod, "floor_divide": np.floor_divide}
DIVISORS = np.array([[-4], [-1], [3]], np.int32)
for name, oracle in DIVISIONS.items():
    case(name, [floats(9, low=-9, high=9), DIVISORS.astype(np.float32)], oracle)
    case(name, [LIMITS, DIVISORS], oracle)
for name in [*DIVISIONS, "divide"]:
    wrong(name, [ints(3), np.array([1, 0, 1], np.int32)], "division-by-zero")
case("divide", [SPECIALS[:, None], SPECIALS], np.divide)
case("divide", [ints(9), DIVISORS], lambda a, b: np.trunc(a / b).astype(np.int32))
case("power", [floats(9, low=0.1), floats(9)], np.power)
case("power", [floats(9), 3], np.power)
case("power", [ints(9), ints(9, low=0, high=12)], np.power)
case("atan2", [floats(9), floats(9)], np.arctan2)
case("atan2", [ints(9), ints(9)], lambda a, b: np.arctan2(a, b).astype(np.int32))
case("log_add_exp", [SPECIALS[:, None], SPECIALS], np.logaddexp)

for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
    case(name, [ints(9, dtype="int8"), ints(9, dtype="int8")], getattr(np, name))
    case(name, [bools(9), bools(9)], getattr(np, name))
    wrong(name, [floats(2), floats(2)], "invalid-dtype", "an integer or bool")
for name in ("logical_and", "logical_or", "logical_xor"):
    oracle = getattr(np, name)
    case(name, [bools(9), bools(9)], oracle)
    case(
        name,
        [ints(9, low=-1, high=2), ints(9, low=0, high=2)],
        lambda a, b, f=oracle: f(a, b).astype(np.int32),
    )
for name in ("left_shift", "right_shift"):
    case(name, [LIMITS[:, None], np.array([0, 1, 31, 32, 99], np.int32)], getattr(np, name))
case("bitwise_not", [LIMITS], np.invert)
case("logical_not", [bools(9)], np.logical_not)

case("where", [bools(3, 1), floats(4), floats()], np.where)
wrong("where", [ints(2), floats(2), floats(2)], "invalid-dtype", "`condition`")
case("clip", [SPECIALS, -1, 1], np.clip)
case(
    "clip",
    [ints(9, dtype="int8"), {"prim": -300, "dtype": "int64"}, 4],
    lambda x, *_: np.minimum(x, 4),
)
case("masked_fill", [floats(2, 3), bools(3), -1], lambda x, mask, value: np.where(mask, value, x))
case("ewise_fma", [floats(2, 9), floats(2, 9), floats(2, 9)], lambda a, b, c: a * b + c)
wrong("ewise_fma", [floats(2, 3), floats(2, 1), floats(2, 3)], "shape-mismatch")

case("astype", [SPECIALS], lambda _: np.array([0, 127, -128, 0, 0, 1, -2], np.int8), dtype="int8")
case("astype", [SPECIALS], lambda x: x != 0, dtype="bool")
case("astype", [LIMITS], lambda x: x.astype(np.uint8), dtype="uint8")
case("astype", [floats(9)], lambda x: x, dtype="float16", skip=HALVES)
case("wrap_param", [ints(9)], lambda x: x.astype(np.float64))
wrong("astype", [floats(2)], "unknown-dtype", "float32", dtype="float")
wrong("astype", [floats(2)], "unknown-attribute", "`dtype`", dytpe="int8")
wrong("astype", [floats(2)], "missing-attribute", "`dtype`")

case(
    "map",
    [floats(2, 9), floats(9)],
    lambda a, b: np.exp(a + b) * (a + b),
    expression="t = add(x0, x1); multiply(exp(t), t)",
)
case("map", [floats(9)], lambda x: x.astype(np.int32), expression="int32(x0)", skip=OTHER_FLOATS)
wrong("map", [floats(2)], "invalid-attribute", "did you mean `exp`", expression="epx(x0)")
wrong("map", [floats(2), ints(2)], "dtype-mismatch", expression="add(x0, x1)")
