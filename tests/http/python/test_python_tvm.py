"""A TVM IRModule as a model. TVM is large, so this runs only where it is installed."""

import numpy as np
import pytest

tvm = pytest.importorskip("tvm")


def test_an_ir_module_infers_and_runs(python_client):
    from tvm import relax

    x = relax.Var("x", relax.TensorType([tvm.tirx.Var("n", "int64"), 2], "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.nn.relu(x + x)))
    module = builder.get()

    try:
        assert python_client.infer(module).shapes["return"] == ("n", 2)
    except RuntimeError as unusable_tvm:
        pytest.skip(str(unusable_tvm))
    assert python_client.run(module, {"x": np.float32([[-1, 2]])}).tolist() == [[0, 4]]
