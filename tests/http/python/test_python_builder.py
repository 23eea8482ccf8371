"""Modules that are built in Python."""

import functools
import inspect
import operator

import numpy as np
import pytest
import relaxd
from numpy.testing import assert_allclose, assert_array_equal
from relaxd import op

X = np.float32([1, 2, 5])


@pytest.fixture
def module(python_client):
    return relaxd.Module(python_client)


@pytest.fixture
def evaluate(python_client):
    """Runs a function of one float32 vector."""

    def run(build, x=X):
        module = relaxd.Module(python_client)
        module.function("float32[n]", name="main")(build)
        return python_client.run(module, {"x": x})

    return run


def test_every_operator_has_the_signature_of_the_registry(client):
    for entry in client.get("/v1/ops").ok()["ops"]:
        function = functools.reduce(getattr, entry["name"].split("."), op)
        parameters = inspect.signature(function).parameters
        names = [item["name"] for item in entry["args"] + entry["attrs"]]
        assert [x.rstrip("_") for x in parameters] == names + ["sinfo_args"] * entry["sinfo_args"]
        assert function.__doc__.startswith(entry["doc"])
        for attribute in entry["attrs"]:
            default = attribute.get("default", inspect.Parameter.empty)
            assert parameters[attribute["name"]].default == default


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge"]
)
def test_python_operators(evaluate, name):
    apply = getattr(operator, name)
    other = np.float32([3, 2, 1])

    def every_way(x):
        pairs = [(x, 2), (2, x), (x, other), (other, x), (np.float32(3), x), (x, x)]
        return [apply(*pair) for pair in pairs]

    for actual, expected in zip(evaluate(every_way), every_way(X), strict=True):
        assert actual.dtype == expected.dtype
        assert_allclose(actual, expected, rtol=1e-6)


def test_negation_casts_and_the_sign_of_a_remainder(evaluate):
    result = evaluate(lambda x: (-x).astype(np.int16) % 3)
    assert_array_equal(result, np.int16([-1, -2, -2]), strict=True)


def test_tuples_index_unpack_and_join(evaluate):
    def main(x):
        parts = op.split(x, np.array([1, 2]))
        first, *_, last = parts
        return (parts[0],) + parts + (first + last, parts[-2])

    assert [list(x) for x in evaluate(main)] == [[1], [1], [2], [5], [6], [2]]


def test_arguments_of_every_kind(evaluate):
    def main(x):
        grid = op.reshape(op.concat([x, relaxd.const([7], "float32")]), ["(n + 1) // 2", -1])
        return (
            op.sum(grid, axis=1),
            op.nn.softmax(op.zeros((2,), np.float32)),
            op.strided_slice(x, [0], [1], ["n"]),
            op.arange("n"),
        )

    assert [list(x) for x in evaluate(main)] == [[3, 12], [0.5, 0.5], [2, 5], [0, 1, 2]]


def test_calls_recursion_and_closures(module, python_client):
    @module.function("int64[]", returns="int64[]")
    def factorial(n):
        return relaxd.branch(n > 1, lambda: n * module["factorial"](n - 1), lambda: n)

    @module.function("int64[]", "int64[]")
    def minus(a, b):
        return a - b

    @module.function("int64[]")
    def main(n):
        return op.make_closure(minus, [n])(factorial(n))

    assert python_client.run(module, {"n": 5}) == 115


def test_loops_casts_and_unpacking_inside_blocks(evaluate):
    def main(x):
        def step(_, value):
            head, rest = op.split(value, [1])
            return True, op.concat([rest, head]), head

        relaxd.require("n >= 2")
        rotated, heads = relaxd.loop(step, [relaxd.match_cast(op.unique(x), "float32[k]")], limit=2)
        return rotated, op.reshape(heads, [-1])

    assert [list(x) for x in evaluate(main)] == [[5, 1, 2], [1, 2]]
    with pytest.raises(relaxd.ModelError, match="n >= 2"):
        evaluate(main, X[:1])


def test_names_and_effects(module, python_client):
    @module.function("float32[n]", pure=False)
    def main(x):
        square = x * x
        op.print("sum {}", op.sum(square))
        assert square.named("square").struct_info["shape"] == ["n"]
        return square + 1

    report = python_client.debug(module, {"x": X}, watch=["square"])
    assert_array_equal(report.watched["square"], X * X)
    assert "30" in str(report.reply["printed"])


def test_an_error_points_at_the_python_line(module, python_client):
    @module.function("float32[n, 3]", "float32[4, 2]")
    def main(x, w):
        return op.matmul(x, w) + 1

    with pytest.raises(relaxd.ModelError) as raised:
        python_client.infer(module)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.file, diagnostic.source) == (__file__, "return op.matmul(x, w) + 1")


@pytest.mark.parametrize(
    ("build", "kind", "message"),
    [
        (lambda x: x if x > 0 else -x, TypeError, "relaxd.branch"),
        (lambda x: [*x], TypeError, "is a tensor, not a tuple"),
        (lambda x: x[1:], TypeError, "strided_slice"),
        (lambda x: (-x).named("x"), ValueError, "already has"),
        (lambda x, y: x, TypeError, "2 parameters"),
        (lambda x: [*op.split(x, 2, axis=3)], relaxd.ModelError, "axis"),
    ],
)
def test_mistakes_are_explained(module, build, kind, message):
    with pytest.raises(kind, match=message):
        module.function("float32[n]")(build)
    assert module.to_json()["functions"] == {}


def test_a_variable_stays_in_its_function(module):
    escaped = []
    module.function("float32[n]", name="first")(lambda x: escaped.append(x))
    with pytest.raises(ValueError, match="another function"):
        module.function("float32[n]", name="second")(lambda x: x + escaped[0])
    with pytest.raises(RuntimeError, match="only inside"):
        op.exp(escaped[0])
