"""`format=onnx` returns the file that was sent, with the inferred shapes in `value_info`."""

import numpy as np
import onnx
from onnx import helper
from onnx_graphs import ints, model


def sample():
    graph = model(
        """(float[N, 4] x) => (float[?] y) {
            p = MatMul(x, w)
            s = Shape(p)
            items = SequenceConstruct(p, p)
            c = ConcatFromSequence<axis = 0>(items)
            y = Reshape(c, flat)
        }""",
        w=np.arange(4 * 3000, dtype="float32").reshape(4, 3000),
        flat=ints(-1),
    )
    graph.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    stale = helper.make_tensor_value_info("p", onnx.TensorProto.FLOAT, None, doc_string="kept")
    graph.graph.value_info.append(stale)
    helper.set_model_props(graph, {"author": "someone"})
    return graph


def check_copy(content):
    copy, original = onnx.load_from_string(content), sample()
    onnx.checker.check_model(copy, full_check=True)
    tensors = {info.name: info.type.tensor_type for info in copy.graph.value_info}
    found = {
        name: (tensor.elem_type, [d.dim_param or d.dim_value for d in tensor.shape.dim])
        for name, tensor in tensors.items()
    }
    assert found == {
        "p": (onnx.TensorProto.FLOAT, ["batch size", 3000]),
        "s": (onnx.TensorProto.INT64, [2]),
        "c": (onnx.TensorProto.FLOAT, ["2 * batch_size", 3000]),
        "y": (onnx.TensorProto.FLOAT, ["6000 * batch_size"]),
    }
    assert copy.graph.value_info[0].doc_string == "kept"
    for graph in copy, original:
        del graph.graph.value_info[:]
    assert copy == original


def test_only_value_info_changes(client):
    once = client.post("/v1/infer?format=onnx", sample().SerializeToString()).body
    check_copy(once)
    assert client.post("/v1/infer?format=onnx", once).body == once


def test_a_stored_model_and_assumptions(client):
    client.put("/v1/models/shaped", sample().SerializeToString()).ok()
    request = {"model": "shaped", "assume": ["batch_size == 2"]}
    check_copy(client.post("/v1/infer?format=onnx", request).body)
    client.delete("/v1/models/shaped").ok()


def test_relaxctl_keeps_the_weights_even_in_place(relaxctl, tmp_path):
    onnx.save(sample(), tmp_path / "model.onnx")
    assert relaxctl("infer", "model.onnx", "--output", "model.onnx").returncode == 0
    check_copy((tmp_path / "model.onnx").read_bytes())


def test_another_kind_of_module_is_refused(client):
    reply = client.post("/v1/infer?format=onnx", b"fn main(x: float32[n]) { return x }")
    assert "ONNX" in reply.error(400, "invalid-request")["message"]
