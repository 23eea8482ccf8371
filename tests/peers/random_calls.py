"""Random small calls of operators, each with the result that NumPy gives."""

import math
from dataclasses import dataclass, field

import numpy as np

MAKERS = {}


@dataclass
class Call:
    """An array among `args`, also inside a list, is a parameter."""

    args: list
    want: np.ndarray | tuple
    attrs: dict = field(default_factory=dict)


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def flag(self):
        return self.pick(False, True)

    def shape(self, least=1, most=4):
        return [self.integer(1, 5) for _ in range(self.integer(least, most))]

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def floats(self, shape, low=-2.0, high=2.0):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def ints(self, shape, low=-9, high=9, dtype="int32"):
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)

    def numbers(self, shape):
        return self.pick(self.floats, self.ints)(shape)

    def like(self, x, shape):
        return self.floats(shape) if x.dtype == np.float32 else self.ints(shape)

    def broadcastable(self, shape):
        return [self.pick(n, n, 1) for n in shape[self.integer(0, len(shape)) :]]


def maker(*ops, **oracles):
    """Registers `make(draw)` for `ops`, and `make(draw, oracle)` for the keywords."""

    def register(make):
        MAKERS.update(dict.fromkeys(ops, make))
        for op, oracle in oracles.items():
            MAKERS[op.replace("__", ".")] = lambda draw, oracle=oracle: make(draw, oracle)

    return register


erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@maker(
    **{name: getattr(np, name) for name in ("abs", "ceil", "cos", "cosh", "exp", "floor", "round")},
    **{name: getattr(np, name) for name in ("sign", "sin", "sinh", "square", "tanh", "trunc")},
    atan=np.arctan,
    asinh=np.arcsinh,
    erf=erf,
    sigmoid=sigmoid,
    nn__relu=lambda x: np.maximum(x, 0),
    nn__silu=lambda x: x * sigmoid(x),
    nn__gelu=lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
)
def unary(draw, oracle):
    x = draw.floats(draw.shape(0))
    x = np.asarray(np.round(x * 2) / 2) if draw.flag() else x
    return Call([x], oracle(x))


@maker(log=np.log, sqrt=np.sqrt, rsqrt=lambda x: x**-0.5, acos=np.arccos, atanh=np.arctanh)
def unary_of_fractions(draw, oracle):
    x = draw.floats(draw.shape(0), 0.05, 0.95)
    return Call([x], oracle(x))


def divide(x, y):
    return x / y if x.dtype == np.float32 else np.trunc(x / y).astype(x.dtype)


@maker(
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "maximum", "minimum")},
    **{name: getattr(np, name) for name in ("equal", "less", "greater_equal", "floor_divide")},
    divide=divide,
    mod=np.fmod,
    floor_mod=np.mod,
)
def binary(draw, oracle):
    x = draw.numbers(draw.shape(0))
    y = draw.like(x, draw.broadcastable(x.shape))
    y[y == 0] = 3
    return Call([x, y], oracle(x, y))


@maker(bitwise_and=np.bitwise_and, left_shift=np.left_shift, right_shift=np.right_shift)
def bitwise(draw, oracle):
    x = draw.ints(draw.shape(), -100, 100, draw.pick("int8", "int32", "int64"))
    y = draw.ints(x.shape, 0, 7, x.dtype)
    return Call([x, y], oracle(x, y))


@maker(sum=np.sum, mean=np.mean, prod=np.prod, max=np.max, min=np.min, variance=np.var, std=np.std)
def reduction(draw, oracle):
    x = draw.floats(draw.shape())
    axes = tuple(draw.random.permutation(x.ndim)[: draw.integer(1, x.ndim)].tolist())
    attrs = {"axis": draw.pick(None, axes), "keepdims": draw.flag()}
    return Call([x], oracle(x, **attrs), attrs)


@maker(argmax=np.argmax, argmin=np.argmin)
def position(draw, oracle):
    x = draw.numbers(draw.shape())
    attrs = {"axis": draw.pick(None, draw.axis(x), draw.axis(x)), "keepdims": draw.flag()}
    return Call([x], oracle(x, **attrs), attrs)


@maker(cumsum=np.cumsum, cumprod=np.cumprod)
def scan(draw, oracle):
    x = draw.numbers(draw.shape())
    axis = draw.pick(None, draw.axis(x), draw.axis(x))
    return Call([x], oracle(x, axis, x.dtype), {"axis": axis})


@maker(
    sort=lambda x, order, axis: np.take_along_axis(x, order, axis),
    argsort=lambda x, order, axis: order.astype(np.int32),
)
def ordering(draw, oracle):
    x = draw.numbers(draw.shape())
    axis, descending = draw.axis(x), draw.flag()
    order = np.argsort(-x if descending else x, axis, kind="stable")
    return Call([x], oracle(x, order, axis), {"axis": axis, "descending": descending})


@maker("topk")
def topk(draw):
    x = draw.numbers(draw.shape())
    axis, largest = draw.axis(x), draw.flag()
    k = draw.integer(1, x.shape[axis])
    order = np.argsort(-x if largest else x, axis, kind="stable").take(range(k), axis)
    want = (np.take_along_axis(x, order, axis), order.astype(np.int32))
    return Call([x], want, {"k": k, "axis": axis, "largest": largest})


@maker("median")
def median(draw):
    x = draw.numbers(draw.shape())
    axis = draw.axis(x)
    middle = np.argsort(x, axis, kind="stable").take([(x.shape[axis] - 1) // 2], axis)
    want = (np.take_along_axis(x, middle, axis), middle)
    return Call([x], want, {"axis": axis, "keepdims": True})


@maker("unique")
def unique(draw):
    x = draw.ints(draw.shape(1, 2), 0, 2)
    axis = draw.pick(None, draw.axis(x))
    values, firsts, groups, counts = np.unique(x, True, True, True, axis)
    return Call([x, True, True, True, True, axis], (values, firsts, groups.ravel(), counts))


@maker("nonzero")
def nonzero(draw):
    x = draw.ints(draw.shape(), 0, 1)
    return Call([x], np.stack(x.nonzero()))


@maker("bucketize")
def bucketize(draw):
    x, edges, right = draw.ints(draw.shape()), np.sort(draw.ints(draw.shape(1, 1))), draw.flag()
    side = "right" if right else "left"
    return Call([x, edges], np.searchsorted(edges, x, side), {"right": right})


@maker(tril=np.tril, triu=np.triu)
def triangle(draw, oracle):
    args = [draw.numbers(draw.shape(2)), draw.integer(-3, 3)]
    return Call(args, oracle(*args))


@maker(flip=np.flip, expand_dims=np.expand_dims)
def on_an_axis(draw, oracle):
    x = draw.numbers(draw.shape())
    axis = draw.axis(x)
    return Call([x], oracle(x, axis), {"axis": axis})


@maker(concat=np.concatenate, stack=np.stack)
def join(draw, oracle):
    x = draw.numbers(draw.shape())
    parts, axis = [draw.like(x, x.shape) for _ in range(draw.integer(2, 4))], draw.axis(x)
    return Call([parts], oracle(parts, axis), {"axis": axis})


@maker("permute_dims")
def permute(draw):
    x = draw.numbers(draw.shape())
    axes = draw.random.permutation(x.ndim).tolist()
    return Call([x], x.transpose(axes), {"axes": axes})


@maker("repeat")
def repeat(draw):
    x = draw.numbers(draw.shape())
    attrs = {"repeats": draw.integer(1, 3), "axis": draw.pick(None, draw.axis(x))}
    return Call([x], np.repeat(x, **attrs), attrs)


@maker("tile")
def tile(draw):
    x, repeats = draw.numbers(draw.shape(1, 3)), [min(n, 3) for n in draw.shape()]
    return Call([x], np.tile(x, repeats), {"repeats": repeats})


@maker("meshgrid")
def meshgrid(draw):
    vectors, indexing = [draw.floats(n) for n in draw.shape(2, 3)], draw.pick("ij", "xy")
    want = tuple(np.meshgrid(*vectors, indexing=indexing))
    return Call([vectors], want, {"indexing": indexing})


@maker("strided_slice")
def strided_slice(draw):
    x = draw.numbers([n + 3 for n in draw.shape(1, 3)])
    axis, step = draw.integer(0, x.ndim - 1), draw.pick(1, 2, -1, -3)
    begin, end = (draw.pick(0, 1, -99), draw.pick(-1, 3, 99))[:: 1 if step > 0 else -1]
    want = x[(slice(None),) * axis + (slice(begin, end, step),)]
    return Call([x, [axis], [begin], [end], [step]], want)


@maker("nn.pad")
def pad(draw):
    x = draw.floats([n + 1 for n in draw.shape(1, 3)])
    ours, numpys = draw.pick(
        ("constant",) * 2, ("reflect",) * 2, ("replicate", "edge"), ("circular", "wrap")
    )
    pairs = [(draw.integer(0, 3), draw.integer(0, 3)) for _ in x.shape]
    attrs = {"pad_width": np.ravel(pairs).tolist(), "pad_mode": ours}
    return Call([x], np.pad(x, pairs, numpys), attrs)


@maker("take")
def take(draw):
    x = draw.numbers(draw.shape(1, 3))
    at = draw.ints(draw.shape(1, 2), dtype="int64")
    attrs = {"axis": draw.axis(x), "mode": draw.pick("wrap", "clip")}
    return Call([x, at], x.take(at, **attrs), attrs)


def indices_along(draw, x, axis):
    shape = list(x.shape)
    shape[axis] = draw.integer(1, 4)
    return draw.ints(shape, 0, x.shape[axis] - 1, "int64")


@maker("gather_elements")
def gather_elements(draw):
    x = draw.numbers(draw.shape())
    axis = draw.axis(x)
    at = indices_along(draw, x, axis)
    return Call([x, at], np.take_along_axis(x, at, axis), {"axis": axis})


REDUCTIONS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def combined(reduction, x, where, updates):
    out = x.copy()
    REDUCTIONS[reduction].at(out, tuple(where), updates)
    return out


@maker("scatter_elements")
def scatter_elements(draw):
    x = draw.numbers(draw.shape())
    axis, reduction = draw.axis(x), draw.pick(*REDUCTIONS)
    at = indices_along(draw, x, axis)
    where, updates = np.indices(at.shape), draw.like(x, at.shape)
    where[axis] = at
    attrs = {"axis": axis, "reduction": reduction}
    return Call([x, at, updates], combined(reduction, x, where, updates), attrs)


def coordinates(draw, x, count):
    shape = draw.shape(1, 2)
    return [draw.ints(shape, 0, extent - 1, "int64") for extent in x.shape[:count]]


@maker("scatter_nd")
def scatter_nd(draw):
    x, reduction = draw.numbers(draw.shape(1, 3)), draw.pick(*REDUCTIONS)
    where = coordinates(draw, x, draw.integer(1, x.ndim))
    updates = draw.like(x, x[tuple(where)].shape)
    args = [x, np.stack(where, -1), updates]
    return Call(args, combined(reduction, x, where, updates), {"reduction": reduction})


@maker("index_put")
def index_put(draw):
    x = draw.numbers(draw.shape(1, 3))
    where = coordinates(draw, x, x.ndim)
    values = draw.like(x, where[0].shape)
    return Call([x, where, values], combined("add", x, where, values), {"accumulate": True})


@maker(gather_nd=lambda where: np.stack(where, -1), index_tensor=list)
def gather_points(draw, arrange):
    x = draw.numbers(draw.shape(1, 3))
    where = coordinates(draw, x, draw.integer(1, x.ndim))
    return Call([x, arrange(where)], x[tuple(where)])


@maker("where")
def where(draw):
    x = draw.numbers(draw.shape())
    args = [draw.ints(draw.broadcastable(x.shape), 0, 1, "bool"), x, draw.like(x, x.shape[-1:])]
    return Call(args, np.where(*args))


@maker("collapse_sum_like")
def collapse(draw):
    x = draw.floats(draw.shape())
    target = draw.floats(draw.broadcastable(x.shape))
    padded = [1] * (x.ndim - target.ndim) + list(target.shape)
    axes = tuple(axis for axis, extent in enumerate(padded) if extent == 1)
    return Call([x, target], x.sum(axes).reshape(target.shape))


@maker("matmul")
def matmul(draw):
    x = draw.floats(draw.shape())
    y = draw.floats([*draw.broadcastable(x.shape[:-2]), x.shape[-1], draw.integer(1, 40)])
    return Call([x, y], x @ y)


@maker("einsum")
def einsum(draw):
    extents = {letter: draw.integer(2, 4) for letter in "abcd"}
    terms = ["".join(draw.pick(*"abcd") for _ in draw.shape(1, 3)) for _ in draw.shape(1, 3)]
    result = "".join(letter for letter in "cadb" if letter in "".join(terms) and draw.flag())
    subscripts = ",".join(terms) + draw.pick("", "->" + result)
    operands = [draw.floats([extents[letter] for letter in term]) for term in terms]
    return Call([operands], np.einsum(subscripts, *operands), {"subscripts": subscripts})


@maker(nn__softmax=lambda p: p, nn__log_softmax=np.log)
def softmax(draw, finish):
    x = draw.floats(draw.shape())
    axis = draw.axis(x)
    return Call([x], finish(np.exp(x) / np.exp(x).sum(axis, keepdims=True)), {"axis": axis})


@maker("nn.layer_norm")
def layer_norm(draw):
    x = draw.floats([*draw.shape(1, 2), 7])
    gamma, beta = draw.floats(7), draw.floats(7)
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return Call([x, gamma, beta], normal * gamma + beta, {"axes": [-1]})


def windows(draw, x, size, fill):
    """The attributes of a random window, and [N, C, H, W, rows, columns] of what it covers."""
    stride, dilation, padding = draw.integer(1, 2), draw.integer(1, 2), draw.integer(0, size // 2)
    padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=fill)
    span = (size - 1) * dilation + 1
    view = np.lib.stride_tricks.sliding_window_view(padded, (span, span), (2, 3))
    attrs = {"strides": [stride] * 2, "dilation": [dilation] * 2, "padding": [padding] * 2}
    return attrs, view[:, :, ::stride, ::stride, ::dilation, ::dilation]


@maker("nn.conv2d")
def conv2d(draw):
    x, size = draw.floats([2, draw.integer(1, 9), 6, draw.integer(5, 9)]), draw.integer(1, 3)
    weight = draw.floats([draw.integer(1, 20), x.shape[1], size, size])
    attrs, covered = windows(draw, x, size, 0)
    return Call([x, weight], np.einsum("nchwij,ocij->nohw", covered, weight), attrs)


@maker(nn__max_pool2d=np.nanmax, nn__avg_pool2d=np.nanmean)
def pool2d(draw, oracle):
    x, size = draw.floats([2, 3, 6, draw.integer(5, 9)]), draw.integer(1, 3)
    attrs, covered = windows(draw, x, size, np.nan)
    return Call([x], oracle(covered, (4, 5)), {"pool_size": [size] * 2, **attrs})


@maker("quantize")
def quantize(draw):
    x = draw.floats(draw.shape(), -40, 40)
    scale, zero = draw.floats(x.shape[-1:], 0.1, 1), draw.ints(x.shape[-1:], dtype="int8")
    want = (np.round(x / scale) + zero).clip(-128, 127).astype(np.int8)
    return Call([x, scale, zero], want)
