"""Whole modules in TVMScript, from TVM and back to it."""

import functools
import json

import numpy as np
import pytest
import tvm
import tvm_documents as documents
from manual import Reader, example_with
from tensors import assert_close, run
from tvm import relax
from tvm.script import relax as R
from tvm_calls import printed_and_parsed, run_in_tvm

BATCH = tvm.tirx.Var("batch", "int64")
ROWS = {"x": np.arange(12, dtype="float32").reshape(2, 6) / 7}
VECTOR = np.array([1, -2, 3], "float32")
NETWORK = documents.built(documents.network, ("x", [BATCH, 6], "float32"))
LAYER = documents.built(documents.layer, ("x", [BATCH, 6], "float32"))
INTEGERS = documents.built(documents.integers, ("x", [2, 3], "int8"))
MODULES = {
    "control": (documents.Control, {"i": np.array(2, "int32"), "x": VECTOR}),
    "nested": (documents.Nested, {"x": VECTOR, "y": VECTOR * 2}),
    "loops": (documents.Loops, {"x": ROWS["x"].reshape(3, 4) - 1, "w": ROWS["x"].reshape(4, 3)}),
    "network": (NETWORK, ROWS),
    "network lowered": (relax.transform.LegalizeOps()(NETWORK), ROWS),
    "integers lowered": (
        relax.transform.LegalizeOps()(INTEGERS),
        {"x": np.array([[1, -7, 100], [0, 5, -128]], "int8")},
    ),
    "fused": (relax.get_pipeline("zero")(LAYER), ROWS),
}


@pytest.mark.parametrize("name", MODULES)
def test_both_ways(client, python_client, name):
    module, inputs = MODULES[name]
    want = run(client, json.loads(tvm.ir.save_json(module)), inputs)
    script = module.script(show_meta=True)
    assert_close(run(client, script, inputs), want)
    assert_close(python_client.run(module, inputs), want)
    client.post("/v1/infer", module.script().encode()).ok()
    theirs = printed_and_parsed(client, script)
    assert_close(run(client, theirs.script(show_meta=True), inputs), want, looseness=5)
    # TVM cannot compile these two as they were written either.
    if name not in ("control", "loops"):
        assert_close(run_in_tvm(theirs, inputs), want, looseness=5)


def test_the_manual(start_daemon, relaxd, tmp_path):
    reader = Reader(start_daemon, relaxd, tmp_path)
    reader.names["module"] = NETWORK
    reader.follow(example_with("docs/tvm.md", "save_json"))
    reader.follow(example_with("docs/tvm.md", "@model.json"))


def test_tvm_runs_loops_that_count_on_zeros_and_requirements(client):
    body = [
        {"alloc": "seen", "dtype": "float64", "shape": ["n"]},
        {"let": "total", "value": "float64(0.1)"},
        {
            "for": "i",
            "from": 1,
            "to": "n",
            "step": 2,
            "body": [
                {"if": "a[i] > 4 and i > k", "then": [{"break": True}]},
                {"set": "total", "value": "total + seen[i] + silu(a[i]) * 0.1"},
                {"set": "out[i]", "value": "out[i] + total"},
            ],
        },
    ]
    params = [{"name": name, "struct_info": "float64[n]"} for name in ("a", "out")]
    limit = {"name": "k", "struct_info": {"kind": "prim", "dtype": "int64"}}
    args = [{"global": "f.1"}, ["a"], {"shape": ["n // 2"]}]
    result = {"op": "call_tir", "args": args, "sinfo_args": ["float64[n]"]}
    main = {"params": params[:1], "body": [{"require": "n % 2 == 0 or n > 9"}], "return": result}
    loops = {"kind": "loops", "params": [*params, limit], "body": body}
    module = {"functions": {"f.1": loops, "main": main}}
    theirs, inputs = printed_and_parsed(client, module), {"a": np.arange(8.0)}
    assert_close(run_in_tvm(theirs, inputs), run(client, module, inputs))
    with pytest.raises(RuntimeError):
        run_in_tvm(theirs, {"a": np.arange(3.0)})


def test_bounds_of_symbols_are_assumed(client):
    module = LAYER.clone()
    bounds = {"tir_var_upper_bound": {"batch": 8}, "tir_var_lower_bound": {"batch": 2}}
    module["main"] = module["main"].with_attrs(bounds)
    printed = printed_and_parsed(client, module.script()).script()
    for document in tvm.ir.save_json(module), module.script(), printed:
        reply = client.post("/v1/infer", document.encode()).ok()
        assert reply["assumed_from_file"] == ["batch >= 2", "batch <= 8"]


@pytest.mark.parametrize("name", ["network lowered", "integers lowered", "fused"])
def test_a_right_lowered_module_passes_a_strict_check(client, name):
    client.post("/v1/infer?strict=true", MODULES[name][0].script(show_meta=True).encode()).ok()


def test_operators_are_printed_as_tvms_only_if_it_has_them(client):
    source = (documents.FOLDER.parents[2] / "core/formats/tvmscript/signatures.c").read_text()
    lacking = source.partition("bool rx_tvm_has_operator")[2]
    for op in client.get("/v1/ops").ok()["ops"]:
        parts = op["name"].split(".")
        found = functools.reduce(lambda owner, part: getattr(owner, part, None), parts, R)
        listed = f'"{op["name"]}"' in lacking or f'"{parts[0]}."' in lacking
        assert listed == (found is None), op["name"]
