"""Seeded random calls against NumPy and Apache TVM. SEEDS=50 makes more of them."""

import functools
import json
import os
import zlib

import numpy as np
import pytest
import tvm
from random_calls import MAKERS, Draw
from tensors import assert_close, call, module, run, struct_info
from tvm import relax

SEEDS = int(os.environ.get("SEEDS", "4"))

# Where TVM is the one that differs from NumPy: the operator, the calls, and the reason.
TVM_FAULTS = [
    (
        "unique",
        lambda drawn: drawn.args[5] is None and drawn.args[0].ndim > 1,
        "under NumPy 2 the inverse has the input's shape, against TVM's own inference of a vector",
    ),
]


def with_arrays(args, change):
    if isinstance(args, list):
        return [with_arrays(arg, change) for arg in args]
    return change(args) if isinstance(args, np.ndarray) else args


def our_module(op, drawn):
    inputs = {}

    def parameter(array):
        inputs[f"x{len(inputs)}"] = array
        return f"x{len(inputs) - 1}"

    result = call(op, *with_arrays(drawn.args, parameter), **drawn.attrs)
    return module({name: struct_info(x) for name, x in inputs.items()}, [], result), inputs


def tvm_module(op, drawn):
    params = []

    def parameter(array):
        info = relax.TensorType(list(array.shape), array.dtype.name)
        params.append(relax.Var(f"x{len(params)}", info))
        return params[-1]

    args = with_arrays(drawn.args, parameter)
    function = functools.reduce(getattr, op.split("."), relax.op)
    builder = relax.BlockBuilder()
    with builder.function("main", params):
        builder.emit_func_output(builder.emit(function(*args, **drawn.attrs)))
    return builder.get()


def from_tvm(value):
    return value.numpy() if hasattr(value, "numpy") else tuple(map(from_tvm, value))


def run_in_tvm(program, inputs):
    with tvm.target.Target("llvm") as target:
        program = relax.backend.DispatchSortScan()(program)
    machine = relax.VirtualMachine(tvm.compile(program, target), tvm.cpu())
    return from_tvm(machine["main"](*(tvm.runtime.tensor(x) for x in inputs.values())))


def check_documents(client, program, inputs, want):
    """What TVM saves runs here too, unless its lowering calls one of TVM's own libraries."""
    lowered = relax.transform.LegalizeOps()(program)
    for theirs, looseness in [(program, 1), (lowered, 5)]:
        if "tvm.contrib." not in theirs.script():
            for document in json.loads(tvm.ir.save_json(theirs)), theirs.script(show_meta=True):
                assert_close(run(client, document, inputs), want, looseness=looseness)


def printed_and_parsed(client, program):
    reply = client.post("/v1/transform?format=tvmscript", {"module": program})
    assert reply.status == 200, reply.text
    return tvm.script.from_source(reply.text)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("op", sorted(MAKERS))
def test_call(client, op, seed):
    drawn = MAKERS[op](Draw([zlib.crc32(op.encode()), seed]))
    program, inputs = our_module(op, drawn)
    ours = run(client, program, inputs)
    assert_close(ours, drawn.want)
    try:
        theirs = tvm_module(op, drawn)
        check_documents(client, theirs, inputs, ours)
        assert_close(ours, run_in_tvm(theirs, inputs), looseness=5)
        assert_close(ours, run_in_tvm(printed_and_parsed(client, program), inputs), looseness=5)
    except Exception:
        for faulty_op, applies, reason in TVM_FAULTS:
            if faulty_op == op and applies(drawn):
                pytest.xfail(reason)
        raise
