"""The external data of sparse tensors, through relaxctl."""

import numpy as np
import onnx
import pytest
from onnx_graphs import model, shapes


@pytest.mark.parametrize("holder", ["initializer", "attribute"])
def test_relaxctl_finds_the_files_of_a_sparse_tensor(relaxctl, holder):
    parts = {"w": np.int64([3, 2]), "places": np.int64([0, 1])}
    values, indices = (onnx.numpy_helper.from_array(array, name) for name, array in parts.items())
    for tensor in (values, indices):
        relaxctl.write(f"{tensor.name}.bin", tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, f"{tensor.name}.bin")
        tensor.ClearField("raw_data")
    sparse = onnx.helper.make_sparse_tensor(values, indices, [2])
    graph = model("(float[6] x) => (float[?, ?] y) { y = Reshape(x, w) }")
    if holder == "initializer":
        graph.graph.sparse_initializer.append(sparse)
    else:
        graph.graph.node.insert(
            0, onnx.helper.make_node("Constant", [], ["w"], sparse_value=sparse)
        )
    path = relaxctl.write("m.onnx", graph)
    assert relaxctl.json("run", path, "--random")["result"]["shape"] == [3, 2]
    assert shapes(relaxctl.json("infer", path))["y"] == [3, 2]
