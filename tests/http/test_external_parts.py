"""Which part of a request is which file of an ONNX model's external data."""

import numpy as np
import onnx
import pytest
from onnx_graphs import floats, model
from tensors import decode

ENCODER, DECODER = floats(1, 2).tobytes(), floats(10, 20).tobytes()


def model_with(*locations, length=8):
    graph = model("() => (float[2] y) { y = Sub(b, a) }")
    for name, location in zip("ab", locations, strict=True):
        weight = graph.graph.initializer.add(name=name, dims=[2], data_type=onnx.TensorProto.FLOAT)
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location)
        weight.external_data.add(key="length", value=str(length))
    return graph.SerializeToString()


def post(client, graph, *parts):
    """Each part is its name, its file's name and its content."""
    body = b""
    for name, file_name, content in [("module", "model.onnx", graph), *parts]:
        header = f'Content-Disposition: form-data; name="{name}"; filename="{file_name}"'
        body += f"--edge\r\n{header}\r\n\r\n".encode() + content + b"\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    return client.post("/v1/run", body + b"--edge--\r\n", headers)


def test_files_of_one_name_in_two_folders(client):
    parts = [("enc/w.bin", "w.bin", ENCODER), ("dec/w.bin", "w.bin", DECODER)]
    reply = post(client, model_with("enc/w.bin", "dec/w.bin"), *parts).ok()
    assert decode(reply["result"]).tolist() == [9, 18]


@pytest.mark.parametrize(
    "locations", [("enc/w.bin", "dec/w.bin"), ("w.bin", "dec/w.bin"), ("enc/w.bin", "w.bin")]
)
@pytest.mark.parametrize(
    "names", [["enc/w.bin"], ["dec/w.bin"], ["w.bin"], ["data"], ["one", "two"], ["w.bin"] * 2]
)
def test_a_part_is_never_taken_for_another_file(client, locations, names):
    parts = [(name, "w.bin", ENCODER) for name in names]
    post(client, model_with(*locations), *parts).error(422, "weights-absent")


@pytest.mark.parametrize("locations", [("enc/w.bin", "enc/w.bin"), ("./w.bin", "w.bin")])
@pytest.mark.parametrize("length", [8, 0])
def test_one_file_needs_no_folder_and_no_length(client, locations, length):
    reply = post(client, model_with(*locations, length=length), ("data", "w.bin", ENCODER)).ok()
    np.testing.assert_array_equal(decode(reply["result"]), [0, 0])
