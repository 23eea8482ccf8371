"""Runs the table of cases in every way that a call can reach the kernels."""

import importlib
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from table import CASES, OTHER_FLOATS, WRONG_CALLS
from tensors import (
    BFLOAT16,
    assert_close,
    call,
    encode,
    infer,
    is_float,
    module,
    run,
    struct_info,
)

HERE = Path(__file__).parent
for path in sorted(HERE.glob("cases_*.py")):
    importlib.import_module(path.stem)


def each_array(args, change):
    if isinstance(args, list | tuple):
        return [each_array(arg, change) for arg in args]
    return change(args) if isinstance(args, np.ndarray) else args


def with_floats_as(args, old, new):
    return each_array(args, lambda array: array.astype(new) if array.dtype == old else array)


def build(case, args, describe=struct_info):
    """A module with a parameter for each array, and its inputs."""
    inputs = {}

    def name(array):
        inputs[f"x{len(inputs)}"] = array
        return f"x{len(inputs) - 1}"

    body = [{"let": "out", **call(case.op, *each_array(args, name), **case.attrs)}]
    return module({k: describe(v) for k, v in inputs.items()}, body, "out"), inputs


def expected(case, args, dtype):
    with np.errstate(all="ignore"):
        return case.oracle(*with_floats_as(args, dtype, np.float64))


def check(case, got, want, dtype):
    assert_close(got, want, case.looseness)
    for got_array, want_array in zip(leaves(got), leaves(want), strict=True):
        if isinstance(got_array, np.ndarray) and is_float(got_array):
            wanted = np.asarray(want_array).dtype
            named = case.attrs.get("dtype") or case.attrs.get("out_dtype")
            assert got_array.dtype.name == (
                named or np.dtype(dtype if wanted == np.float64 else wanted).name
            )


def leaves(value):
    return [x for field in value for x in leaves(field)] if isinstance(value, tuple) else [value]


def assert_describes(info, value, sizes):
    if isinstance(value, tuple):
        for field, item in zip(info["fields"], value, strict=True):
            assert_describes(field, item, sizes)
    elif isinstance(value, np.ndarray) and "shape" in info:
        assert info["dtype"] == value.dtype.name
        functions = {"select": lambda condition, a, b: a if condition else b}
        for dim, extent in zip(info["shape"], value.shape, strict=True):
            if not re.search(r"\b_", str(dim)):
                assert eval(str(dim), functions, sizes) == extent, dim


def check_symbolic(client, case, want):
    sizes, numbers = {}, itertools.count()

    def symbolic(array):
        own = {f"d{next(numbers)}": extent for extent in array.shape}
        sizes.update(own)
        return {"dtype": array.dtype.name, "shape": list(own)}

    program, inputs = build(case, case.args, symbolic)
    got = run(client, program, inputs)
    check(case, got, want, np.float32)
    assume = [f"{name} == {size}" for name, size in sizes.items()]
    assert_describes(infer(client, program, assume=assume)["return"], got, sizes)
    legalized = client.post("/v1/legalize", {"module": program, "assume": assume}).ok()["module"]
    check(case, run(client, legalized, inputs), want, np.float32)


def identify(cases):
    numbers = {}
    return [f"{x.op}/{next(numbers.setdefault(x.op, itertools.count()))}" for x in cases]


@pytest.mark.parametrize("case", CASES, ids=identify(CASES))
def test_operator(client, case):
    want = expected(case, case.args, np.float32)
    program, inputs = build(case, case.args)
    got = run(client, program, inputs)
    check(case, got, want, np.float32)
    assert_describes(infer(client, program)["return"], got, {})

    constants = each_array(case.args, lambda array: {"const": encode(array)})
    check(case, run(client, *build(case, constants)), want, np.float32)
    if "symbolic" not in case.skip:
        check_symbolic(client, case, want)
    if "unranked" not in case.skip:
        unranked = build(case, case.args, lambda array: {"dtype": array.dtype.name})
        check(case, run(client, *unranked), want, np.float32)

    has_floats = any(array.dtype == np.float32 for array in inputs.values())
    for name in sorted(set(OTHER_FLOATS) - set(case.skip)) if has_floats else ():
        dtype = BFLOAT16 if name == "bfloat16" else np.dtype(name)
        args = with_floats_as(case.args, np.float32, dtype)
        check(case, run(client, *build(case, args)), expected(case, args, dtype), dtype)


@pytest.mark.parametrize("case", WRONG_CALLS, ids=identify(WRONG_CALLS))
def test_wrong_call(client, case):
    program, inputs = build(case, case.args)
    request = {"module": program, "inputs": {k: encode(v) for k, v in inputs.items()}}
    error = client.post("/v1/run", request).error(422, case.code)
    assert case.op in error["message"]
    assert case.phrase in error["message"] + error.get("hint", "")
    assert error["binding"] == "out"
    assert error["path"].startswith("/module/functions/main/body/0")


def test_every_operator_has_a_case(client):
    """An operator that is more than a function of tensors is called in a test_language*.py."""
    tests = "".join(path.read_text() for path in HERE.parent.glob("test_language*.py"))
    covered = {case.op for case in CASES} | set(re.findall(r'"([\w.]+)"', tests))
    assert {op["name"] for op in client.get("/v1/ops").ok()["ops"]} - covered == set()
