"""Loop-level functions, written by hand."""

import numpy as np
import pytest
from tensors import BFLOAT16, assert_close, call, encode, function, run, struct_info

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
KERNEL = {"global": "kernel"}


def loops(params, *body):
    listed = [{"name": name, "struct_info": info} for name, info in params.items()]
    return {"kind": "loops", "params": listed, "body": list(body)}


def each(name, end, *body, **more):
    return {"for": name, "to": end, "body": list(body), **more}


def assign(place, value):
    return {"set": place, "value": value}


def calling(kernel, params, outputs, op="call_tir", **attrs):
    result = {"let": "y", **call(op, KERNEL, list(params), **attrs), "sinfo_args": outputs}
    return {"functions": {"main": function(params, [result], "y"), "kernel": kernel}}


def over_matrix(*body):
    """A module whose kernel fills `out` like its matrix `a`."""
    kernel = loops({"a": "float32[n, m]", "out": "float32[n, m]"}, *body)
    return calling(kernel, {"x": "float32[r, c]"}, ["float32[r, c]"])


def post(client, program, **options):
    return client.post("/v1/run", {"module": program, "inputs": {"x": encode(X)}, **options})


PRODUCT = calling(
    loops(
        {"a": "float32[n, k]", "b": "float32[k, m]", "c": "float32[n, m]"},
        each(
            "i",
            "n",
            each("j", "m", each("p", "k", assign("c[i, j]", "c[i, j] + a[i, p] * b[p, j]"))),
        ),
    ),
    {"x": "float32[r, 3]", "w": "float32[3, 2]"},
    ["float32[r, 2]"],
)


@pytest.mark.parametrize("x", [X, X[:0]])
def test_a_product_runs_and_is_written_back(client, x):
    inputs = {"x": x, "w": X.T.copy()}
    assert_close(run(client, PRODUCT, inputs), x @ X.T)
    legalized = client.post("/v1/legalize", PRODUCT).ok()["module"]
    assert legalized["functions"]["kernel"]["body"] == PRODUCT["functions"]["kernel"]["body"]
    assert_close(run(client, legalized, inputs), x @ X.T)
    printed = client.post("/v1/legalize?format=text", PRODUCT).text
    assert_close(run(client, printed, inputs), x @ X.T)


def test_statements(client):
    program = over_matrix(
        {"alloc": "seen", "dtype": "int32", "shape": [2, "n", "m"]},
        {"let": "total", "value": 0.5},
        each(
            "i",
            "n",
            {"let": "j", "value": "i"},
            {
                "while": True,
                "body": [
                    assign("j", "j + 1"),
                    {"if": "j == m", "then": [{"break": True}]},
                    assign("seen[1, i, j]", "seen[0, i, j] + j"),
                ],
            },
            each(
                "j",
                "m",
                {"if": "i == 0 and j == 0", "then": [{"continue": True}], "else": []},
                assign("total", "total + a[i, j]"),
                assign("out[i, j]", "total + float32(seen[1, i, j])"),
                step=2,
            ),
        ),
        each("i", 2**63 - 1, assign("out[0, 1]", "out[0, 1] + 1"), step=2**62, **{"from": -1}),
    )
    assert_close(run(client, program, {"x": X}), np.array([[0, 2, 2.5], [1.5, 0, 6.5]]))


INTEGERS = np.array([-128, -7, -1, 0, 5, 127], np.int8)
FLOATS = np.array([np.nan, -np.inf, -2.5, 0.1, 1.5, 300], np.float32)


@pytest.mark.parametrize(
    ("x", "expression", "oracle"),
    [
        (INTEGERS, "v * 3 + 1", lambda x: x * 3 + 1),
        (INTEGERS, "v // -1 + v // 3 + v % -4", lambda x: x // -1 + x // 3 + x % -4),
        (INTEGERS, "divide(v, 3) - mod(v, 3)", lambda x: np.int8(x / 3) - np.fmod(x, 3)),
        (INTEGERS, "v * (i + 100)", lambda x: x * np.arange(100, 106)),
        (INTEGERS, "uint8(v) > 6 or not v != 0", lambda x: (x.view(np.uint8) > 6) | (x == 0)),
        (INTEGERS, "max(uint64(v), 1) // 2", lambda x: np.maximum(x.astype(np.uint64), 1) // 2),
        (INTEGERS, "right_shift(-v, 1)", lambda x: -x >> 1),
        (
            INTEGERS,
            "select(i > 0 and a[i - 1] < 0, a[i - 1], 9)",
            lambda x: np.int8([9, *x[:3], 9, 9]),
        ),
        (FLOATS, "int8(v)", lambda _: np.int8([0, -128, -2, 0, 1, 127])),
        (FLOATS, "min(v, 1) - -2 / v", lambda x: np.minimum(x, 1) + 2 / x),
        (FLOATS, "v <= -inf or isnan(v)", lambda x: ~np.isfinite(x)),
        (FLOATS, "float64(float16(v)) * 1e-3", lambda x: np.float64(np.float16(x)) * 1e-3),
        (FLOATS, "tanh(v) + sqrt(4)", lambda x: np.tanh(x) + 2),
        (FLOATS.astype(np.float16), "v * v / 300", lambda x: np.float16(np.float32(x) ** 2 / 300)),
        (FLOATS.astype(BFLOAT16), "v + 1", lambda x: (x + 1).astype(BFLOAT16)),
        (FLOATS > 0, "float32(v) * 2", lambda x: np.float32(x) * 2),
    ],
)
def test_expressions(client, x, expression, oracle):
    with np.errstate(all="ignore"):
        want = oracle(x)
    body = each("i", 6, {"let": "v", "value": "a[i]"}, assign("out[i]", expression))
    kernel = loops({"a": struct_info(x), "out": struct_info(want)}, body)
    program = calling(kernel, {"x": struct_info(x)}, [struct_info(want)])
    assert_close(run(client, program, {"x": x}), want)


def test_a_call_in_place_leaves_its_argument_to_other_users(client):
    params = {"a": "float32[2, 3]", "by": {"kind": "prim", "dtype": "float32"}}
    kernel = loops(
        {**params, "old": "float32[]"}, assign("old[]", "a[1, 2]"), assign("a[1, 2]", "by")
    )
    outputs = ["float32[]", "float32[2, 3]"]
    program = calling(kernel, params, outputs, "call_tir_inplace", inplace_indices=[-1, 0])
    program["functions"]["main"]["return"] = ["y", "a"]
    assert_close(run(client, program, {"a": X, "by": 7}), ((3, np.where(X == 3, 7, X)), X))


def test_the_gradient_of_a_call_is_the_function_that_it_names(client):
    square = each("i", "n", assign("out[i]", "a[i] * a[i]"))
    vector = "float32[n]"
    kernel = loops({"a": vector, "out": vector}, square)
    program = calling(kernel, {"x": vector}, [vector], "call_tir_with_grad", te_grad_name="back")
    program["functions"]["main"]["return"] = call("sum", "y")
    doubled = call("multiply", call("multiply", "x", 2), "g")
    program["functions"]["back"] = function({"x": vector, "g": vector}, [], [doubled])
    request = {"module": program, "passes": [{"name": "gradient", "wrt": ["x"]}]}
    adjoint = client.post("/v1/transform", request).ok()["module"]
    assert_close(run(client, adjoint, {"x": X[0]}, function="main_adjoint"), (5, (2 * X[0],)))

    program["functions"]["main"]["body"][0] |= {"op": "call_tir", "attrs": {}}
    client.post("/v1/transform", request).error(422, "not-differentiable")


CUBE = {"alloc": "t", "dtype": "int8", "shape": [2, 3, 4]}


@pytest.mark.parametrize(
    ("statement", "code", "phrase"),
    [
        (
            assign("out[0, 0]", "a[0, m]"),
            "index-out-of-range",
            "index 3 is out of range for axis 1",
        ),
        (assign("out[-1, 0]", 0), "index-out-of-range", "axis 0 of `out`, whose extent is 2"),
        (assign("t[0, 3, 0]", 0), "index-out-of-range", "axis 1 of `t`"),
        (assign("t[0, 0, 0]", "n // (m - 3)"), "division-by-zero", "n // (m - 3)"),
        (assign("t[0, 0, 0]", "mod(n, 0)"), "division-by-zero", "mod(n, 0)"),
        ({"assert": "n == m", "message": "not square"}, "assertion-failed", "not square"),
        (CUBE | {"shape": ["n - m"]}, "invalid-dimension", "-1"),
        (CUBE | {"shape": [2**40]}, "out-of-memory", ""),
        (CUBE | {"shape": [2**40, 2**40]}, "overflow", ""),
    ],
)
def test_failures_of_a_run(client, statement, code, phrase):
    error = post(client, over_matrix(CUBE, statement)).error(422, code)
    assert phrase in error["message"]
    assert error["function"] == "kernel"


@pytest.mark.parametrize(
    "endless", [{"while": True, "body": []}, each("i", 2**62, CUBE | {"shape": [2**24]})]
)
def test_a_loop_stops_at_the_deadline(client, daemon, endless):
    post(client, over_matrix()).ok()
    workers = daemon.workers()
    post(client, over_matrix(endless), timeout_ms=100).error(504, "timeout")
    assert set(workers) <= set(daemon.workers())


def test_every_wrong_statement_is_reported_once(client):
    wrong = [
        ({"let": "lost", "value": "a[0, 0] + n"}, "dtype-mismatch", "float32 and int64"),
        (assign("out[0]", 0), "rank-mismatch", "2 axes"),
        (assign("out[0, 0]", "n"), "dtype-mismatch", "float32(...)"),
        (assign("out[0, 0.5]", 0), "dtype-mismatch", "an index"),
        (assign("out[0, 0]", "a"), "argument-kind", "needs indices"),
        (assign("out[0, 0]", "sqr(2.0)"), "unknown-function", "`sqrt`"),
        (assign("outt[0, 0]", 0), "unknown-variable", "`out`"),
        (assign("n", 1), "invalid-module", "can be set"),
        ({"assert": "n"}, "dtype-mismatch", "a condition"),
        ({"assert": "0 < n < 3"}, "invalid-module", "`and`"),
        ({"assert": "n / 2 > 0"}, "invalid-dtype", "`//`"),
        ({"assert": "exp(n) > 0"}, "invalid-dtype", "int64"),
        ({"assert": "(n > 0"}, "invalid-module", "`)` is expected at the end"),
        ({"assert": "(" * 5000}, "limit-exceeded", "nests"),
        ({"break": True}, "invalid-module", "inside"),
        (each("i", 3, step=0), "invalid-module", "at least 1"),
        (each("i", 3, form=1), "unknown-key", "`form`"),
        ({"store": "x"}, "invalid-module", "`set`"),
    ]
    program = over_matrix(*(statement for statement, *_ in wrong), assign("out[0, 0]", "lost"))
    errors = client.post("/v1/infer", program).json["diagnostics"]
    assert [error["code"] for error in errors] == [code for _, code, _ in wrong]
    for index, (error, (*_, phrase)) in enumerate(zip(errors, wrong)):
        assert error["path"].startswith(f"/functions/kernel/body/{index}")
        assert phrase in error["message"] + error.get("hint", "")


@pytest.mark.parametrize(
    ("kernel", "code"),
    [
        (loops({"a": {"dtype": "float32"}, "out": "float32[2]"}), "missing-annotation"),
        (loops({"a": "float32[2, 3]"}), "argument-count"),
        (loops({"a": "float32[2, 3]", "out": "int32[2]"}), "dtype-mismatch"),
        (function({"a": "float32[2, 3]", "out": "float32[2]"}, [], "a"), "argument-kind"),
        ({"kind": "cuda"}, "invalid-module"),
    ],
)
def test_wrong_callees(client, kernel, code):
    post(client, calling(kernel, {"x": "float32[2, 3]"}, ["float32[2]"])).error(422, code)
