"""External functions, through a daemon that has loaded the two plugins."""

from pathlib import Path

import numpy as np
import pytest
from harness import Daemon, refusal
from tensors import assert_close, call, let, module, run

X = np.array([[1, -2, 3], [-4, 5, 6]], "float32")
MATRIX = "float32[n, 3]"
TWICE = {"prim": 2.0, "dtype": "float32"}

PYTHON_FILE = """
from os.path import basename
import numpy as np

kept = []

def describe(*values):
    return repr(values)

def top(x, k):
    order = np.argsort(x, axis=None)[::-1][:k]
    return x.flat[order], order, float(x.max())

def transposed(x):
    return x.T

def spoil(x):
    kept.append(x)
    x[...] = 0

def subtract(x, y, out):
    np.subtract(x, y, out=out)
    x[...] = 0

def scale(x, factor):
    x *= factor

def fail(x):
    raise ValueError("no good")

def unusable(x):
    return np.array(["text"])

def _hidden(x):
    return x
"""


@pytest.fixture(scope="module")
def example(relaxd):
    return relaxd.parent / "plugins/example.so"


@pytest.fixture(scope="module")
def extended(relaxd, example, tmp_path_factory):
    daemon = Daemon(relaxd, tmp_path_factory.mktemp("c"), "--workers", 1, "--plugin", example)
    yield daemon.client()
    daemon.stop()


@pytest.fixture(scope="module")
def with_python(relaxd, example, sanitized, tmp_path_factory):
    plugin = example.with_name("python.so")
    if sanitized or not plugin.exists():
        pytest.skip("needs CPython's headers, and a daemon that does not look for leaks")
    directory = tmp_path_factory.mktemp("python")
    (directory / "functions.py").write_text(PYTHON_FILE)
    flags = ["--workers", 1, "--plugin", example, "--plugin", f"{plugin}={directory}/functions.py"]
    daemon = Daemon(
        relaxd, directory, *flags, env={"PYTHONPATH": str(Path(np.__file__).parents[1])}
    )
    yield daemon.client()
    daemon.stop()


def external(op, name, result, *args, **attrs):
    callee = {"string" if op == "call_py_func" else "extern": name}
    return call(op, callee, *args, **attrs) | {"sinfo_args": [result]}


def scaled(x):
    return external("call_inplace_packed", "example.scale", MATRIX, x, TWICE, inplace_indices=[0])


def evaluate(client, expression, body=(), **more):
    return run(client, module({"x": MATRIX}, list(body), expression, **more), {"x": X})


def failure(client, expression, code):
    request = {"module": module({"x": MATRIX}, [], expression), "inputs": [X.tolist()]}
    return client.post("/v1/run", request).error(422, code)["message"]


def test_destination_passing_takes_views_as_row_major(extended):
    flipped = call("flip", "x", axis=1)
    total = external("call_dps_packed", "example.add", MATRIX, ["x", flipped])
    assert_close(evaluate(extended, total), X + X[:, ::-1], 0)


def test_a_result_may_have_a_shape_of_its_own(extended):
    found = external("call_pure_packed", "example.positives", "float32[?]", "x")
    assert_close(evaluate(extended, call("negative", found)), -X[X > 0], 0)


@pytest.mark.parametrize(
    "declared", ["float32[3]", "float64[?]", "float32[?, ?]", {"kind": "shape"}]
)
def test_a_result_is_held_against_its_struct_info(extended, declared):
    found = external("call_pure_packed", "example.positives", declared, "x")
    assert "float32[4]" in failure(extended, found, "struct-info-mismatch")


def test_writing_in_place_changes_nothing_that_is_used_again(extended):
    body = [let("y", "negative", "x"), let("z", "abs", "x"), let("view", "permute_dims", "z")]
    results = [scaled("x"), scaled("y"), scaled("z"), scaled(scaled(call("exp", "x")))]
    got = evaluate(extended, {"tuple": [*results, "x", "y", "view"]}, body)
    assert_close(got, (2 * X, -2 * X, 2 * abs(X), 4 * np.exp(X), X, -X, abs(X).T))


def test_writing_in_place_leaves_the_weights_of_a_stored_model(extended):
    weights = {"const": {"dtype": "float32", "shape": [1, 3], "data": [1, 2, 3]}}
    program = module({}, [], scaled(weights) | {"sinfo_args": ["float32[1, 3]"]})
    stored = extended.post("/v1/models", program).ok()["id"]
    for _ in range(2):
        assert extended.post("/v1/run", {"model": stored}).ok()["result"]["data"] == [2, 4, 6]


def test_a_call_that_is_not_in_place_gives_no_leave_to_write(extended):
    pure = external("call_pure_packed", "example.scale", MATRIX, "x", TWICE)
    assert "writes to argument 0" in failure(extended, pure, "external-failure")


def test_a_function_says_why_it_fails(extended):
    uneven = external("call_dps_packed", "example.add", "float32[7]", ["x", "x"])
    message = failure(extended, uneven, "external-failure")
    assert "the external function `example.add` failed: the tensors differ in size" in message


def test_impure_calls_all_happen_and_in_order(extended):
    count = {"kind": "prim", "dtype": "int32"}
    direct = {"call": {"extern": "example.count_calls"}, "args": [], "sinfo_args": [count]}
    builtin = external("call_builtin_with_ctx", "example.count_calls", count, [])
    body = [{"let": "a"} | direct, {"let": "unused"} | direct, {"let": "b"} | builtin]
    first, last = evaluate(extended, {"tuple": ["a", "b"]}, body, pure=False)
    assert last == first + 2


def test_a_closure_of_an_external_function(extended):
    closure = call("make_closure", {"extern": "example.positives"}, ["x"])
    found = call("invoke_closure", closure, []) | {"sinfo_args": ["float32[4]"]}
    assert_close(evaluate(extended, found, pure=False), X[X > 0], 0)


@pytest.mark.parametrize("op", ["call_dps_packed", "call_py_func"])
def test_an_unknown_name_is_a_warning_and_then_an_error(extended, op):
    misspelt = external(op, "example.ad", MATRIX, ["x", "x"])
    reply = extended.post("/v1/infer", module({"x": MATRIX}, [], misspelt)).ok()
    warning, unchecked = reply["diagnostics"]
    assert (warning["severity"], warning["code"]) == ("warning", "unknown-function")
    assert unchecked["code"] == "unchecked"
    assert warning["hint"] == "did you mean `example.add`?"
    assert "`example.ad`" in failure(extended, misspelt, "unknown-function")


def test_a_daemon_does_not_start_without_its_plugins(relaxd, example, tmp_path):
    assert "absent.so" in refusal(relaxd, tmp_path, "--plugin", tmp_path / "absent.so")
    assert "did not start" in refusal(relaxd, tmp_path, "--plugin", example, "--plugin", example)


def in_python(name, result, *args):
    return external("call_py_func", name, result, {"tuple": list(args)})


def test_python_gives_tensors_numbers_and_tuples(with_python):
    fields = ["float32[2]", "int64[2]", {"kind": "prim", "dtype": "float32"}]
    top = in_python("top", {"kind": "tuple", "fields": fields}, "x", {"prim": 2})
    assert_close(evaluate(with_python, top), (np.float32([6, 5]), np.int64([5, 4]), 6.0), 0)
    assert_close(evaluate(with_python, in_python("transposed", "float32[3, n]", "x")), X.T, 0)


def test_python_takes_every_kind_of_value(with_python):
    values = [{"shape": ["n", 1]}, {"string": "é"}, {"tuple": [TWICE, None]}, call("max", "x")]
    shown = let("p", "print", {"string": "{}"}, in_python("describe", {"kind": "object"}, *values))
    request = {"module": module({"x": MATRIX}, [shown], "x", pure=False), "inputs": [X.tolist()]}
    printed = with_python.post("/v1/run", request).ok()["printed"]
    assert "((2, 1), 'é', (2.0, None), array(6., dtype=float32))" in printed


def test_python_cannot_change_its_arguments(with_python):
    spoilt = in_python("spoil", {"kind": "object"}, "x")
    assert_close(evaluate(with_python, {"tuple": [spoilt, "x"]}), (None, X), 0)


def test_python_fills_outputs_and_works_in_place(with_python):
    filled = external("call_dps_packed", "subtract", MATRIX, ["x", call("flip", "x", axis=1)])
    changed = external("call_inplace_packed", "scale", MATRIX, "x", TWICE, inplace_indices=[0])
    got = evaluate(with_python, {"tuple": [filled, changed, "x"]})
    assert_close(got, (X - X[:, ::-1], 2 * X, X), 0)


def test_ranks_call_python_at_once(with_python):
    total = call("ccl.allreduce", in_python("transposed", "float32[3, n]", scaled("x")))
    results = run(with_python, module({"x": MATRIX}, [], total), {"x": X}, ranks=4)
    assert_close(results, (8 * X.T,) * 4, 0)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("fail", "external-failure", "ValueError: no good"),
        ("top", "external-failure", "missing 1 required positional argument"),
        ("unusable", "external-failure", "cannot have the dtype <U4"),
        ("transposed", "struct-info-mismatch", "float32[3, 2]"),
        ("_hidden", "unknown-function", "_hidden"),
        ("basename", "unknown-function", "basename"),
    ],
)
def test_faults_in_python(with_python, name, code, words):
    assert words in failure(with_python, in_python(name, MATRIX, "x"), code)
