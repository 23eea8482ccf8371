"""Holds the gradient of every case in the table against central differences, in float64."""

import contextlib
import itertools

import numpy as np
import pytest
from harness import Client
from table import CASES
from tensors import call, encode, field, is_float, let, run, struct_info, transform
from test_operators import build, each_array, expected, identify, leaves, with_floats_as

STEP = 1e-7
# These arguments choose samples or survivors, and are left as they are.
FIXED = {
    "vision.roi_pool": {1},
    "pool_regions": {2},
    "spread_regions": {2},
    "suppress": {3, 4},
    "vision.all_class_non_max_suppression": {0, 3, 4},
}


def arrays_of(args):
    found = []
    each_array(args, found.append)
    return found


def has_gradients(case):
    """Whether it is a function of finite floats, with float results."""
    arrays = [a for a in arrays_of(case.args) if a.dtype == np.float32]
    results = [np.asarray(x) for x in leaves(expected(case, case.args, np.float32))]
    results = [x for x in results if x.dtype == np.float64]
    return (
        arrays
        and results
        and all(np.isfinite(x).all() and abs(x).max(initial=0) < 1e4 for x in arrays + results)
        and sum(x.size for x in arrays + results) < 20000
        and case.op not in ("onnx.node", "shape_of")
        and "float64" not in case.skip
        and not {"dtype", "out_dtype"} & case.attrs.keys()
    )


SMOOTH = [case for case in CASES if has_gradients(case)]
# Every third case of an operator is also differentiated twice, and with symbolic shapes.
THOROUGH = [int(name.split("/")[1]) % 3 == 0 for name in identify(SMOOTH)]


def weighted_sum(terms):
    """Of (expression, weights) pairs."""
    total = {"const": encode(np.zeros(()))}
    for expression, weights in terms:
        product = call("multiply", expression, {"const": encode(weights)})
        total = call("add", total, call("sum", product))
    return total


def with_loss(program, result, random):
    main = program["functions"]["main"]
    parts = [(field("out", i), x) for i, x in enumerate(result)] if type(result) is tuple else None
    terms = [
        (expression, random.standard_normal(np.shape(value)))
        for expression, value in parts or [("out", result)]
        if np.asarray(value).dtype == np.float64
    ]
    main["body"].append({"let": "loss", **weighted_sum(terms)})
    main["return"] = "loss"
    return program


def check_gradient(client, program, function, point, directions):
    """Returns the module with the adjoint."""
    request = {"name": "gradient", "wrt": list(directions), "function": function}
    derived = transform(client, program, request)

    def at(step):
        moved = {name: np.asarray(point[name] + step * d) for name, d in directions.items()}
        return run(client, program, point | moved, function=function)

    value, gradients = run(client, derived, point, function=f"{function}_adjoint")
    pairs = list(zip(gradients, directions.values(), strict=True))
    assert all(gradient.shape == direction.shape for gradient, direction in pairs)
    assert value == pytest.approx(at(0))
    slope = (at(STEP) - at(-STEP)) / (2 * STEP)
    assert sum((g * d).sum() for g, d in pairs) == pytest.approx(slope, rel=1e-4, abs=1e-5)
    return derived


def with_slope(derived, directions):
    """Adds `slope`, the derivative of `main` along the directions."""
    params = derived["functions"]["main"]["params"]
    both = {"let": "both", "call": {"global": "main_adjoint"}, "args": [p["name"] for p in params]}
    terms = [(field(field("both", 1), i), d) for i, d in enumerate(directions.values())]
    body = [both, let("total", "sum", weighted_sum(terms))]
    derived["functions"]["slope"] = {"params": params, "body": body, "return": "total"}
    return derived


@pytest.fixture(scope="module")
def differentiable(daemon):
    with contextlib.closing(Client(daemon.url)) as client:
        return {op["name"] for op in client.get("/v1/ops").ok()["ops"] if op["differentiable"]}


@pytest.mark.parametrize(
    ("case", "thorough"), list(zip(SMOOTH, THOROUGH, strict=True)), ids=identify(SMOOTH)
)
def test_gradient(client, differentiable, case, thorough):
    random, numbers = np.random.default_rng(0), itertools.count()
    args = with_floats_as(case.args, np.float32, np.float64)

    def symbolic(array):
        open_shape = [extent and f"d{next(numbers)}" for extent in array.shape]
        return struct_info(array) | ({"shape": open_shape} if is_float(array) else {})

    program, point = build(case, args)
    directions = {
        name: random.standard_normal(x.shape)
        for i, (name, x) in enumerate(point.items())
        if x.dtype == np.float64 and i not in FIXED.get(case.op, ())
    }
    # Off the ties and corners that the cases aim at.
    point |= {
        k: np.asarray(point[k] + random.uniform(1e-3, 4e-3, d.shape)) for k, d in directions.items()
    }
    result = run(client, program, point)
    derived = check_gradient(client, with_loss(program, result, random), "main", point, directions)
    if case.op not in differentiable:
        assert not any(g.any() for g in run(client, derived, point, function="main_adjoint")[1])
        return
    if not thorough:
        return
    check_gradient(client, with_slope(derived, directions), "slope", point, directions)
    if "symbolic" not in case.skip and (case.op != "squeeze" or case.attrs):
        program = with_loss(build(case, args, symbolic)[0], result, random)
        check_gradient(client, program, "main", point, directions)
