"""How relaxctl reads ONNX files, and reads and writes tensors."""

import os
import resource
import struct

import numpy as np
import onnx
import onnx_graphs
import pytest
from cli import SOUND, codes, stand_in

WEIGHTS = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
ROWS = np.ones((2, 64), np.float32)


def layer():
    text = "(float[n, 64] x) => (float[n, 8, 8] y) { p = MatMul(x, w) y = Reshape(p, s) }"
    return onnx_graphs.model(text, w=WEIGHTS, s=onnx_graphs.ints(0, 8, 8))


def save_apart(path, location="layer.data"):
    onnx.save(layer(), path, save_as_external_data=True, location=location, size_threshold=0)


def upload_of(relaxctl, *words):
    with stand_in(lambda _: (200, {}, SOUND)) as (url, bodies):
        relaxctl("check", "--url", url, *words)
    return bodies[0]


def test_weights_are_left_out_wherever_they_lie(relaxctl):
    graph = onnx_graphs.model(
        """(bool c) => (float[64, 64] y) {
            k = Constant<value = float {0}>()
            y = If(c) <then_branch = t () => (float[64, 64] a) { a = Add(k, v) },
                       else_branch = e () => (float[64, 64] b) { b = Add(k, w) }>
        }""",
        w=WEIGHTS,
    )
    constant, branch = graph.graph.node
    constant.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(WEIGHTS))
    typed = onnx.helper.make_tensor("v", onnx.TensorProto.FLOAT, (64, 64), WEIGHTS.ravel())
    branch.attribute[0].g.initializer.append(typed)
    name = relaxctl.write("m.onnx", graph)
    assert len(upload_of(relaxctl, name)) < 1000
    assert upload_of(relaxctl, name, "--whole") == graph.SerializeToString()
    assert relaxctl.check(name) == relaxctl.check(name, "--whole")


def test_indices_stay_for_the_check(relaxctl):
    text = "(float[n] x) => (float[?] y) { y = Gather(x, i) }"
    name = relaxctl.write("m.onnx", onnx_graphs.model(text, i=np.arange(2000)))
    assert len(upload_of(relaxctl, name)) > 16000


def test_a_huge_file_is_not_read(relaxctl):
    def header(tag, size):
        groups = [size >> shift & 127 for shift in range(0, 35, 7)]
        return bytes([tag, *(x | 128 for x in groups[:-1]), groups[-1]])

    size = 3 << 30
    graph = onnx_graphs.model("(float[n, 1024] x) => (float[n, ?] y) { y = MatMul(x, w) }")
    tensor = onnx.TensorProto(name="w", data_type=1, dims=[1024, size // 4096]).SerializeToString()
    tensor += header(9 << 3 | 2, size)
    initializer = header(5 << 3 | 2, len(tensor) + size) + tensor
    inside = graph.graph.SerializeToString() + initializer
    graph.ClearField("graph")
    start = graph.SerializeToString() + header(7 << 3 | 2, len(inside) + size) + inside
    os.truncate(relaxctl.folder / relaxctl.write("huge.onnx", start), len(start) + size)

    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    entry = relaxctl.check("huge.onnx")
    assert entry["interface"]["cost"]["parameters"] == size // 4 and codes(entry) == []
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss <= max(before, 1 << 20)


def test_damage_is_not_hidden_by_leaving_weights_out(relaxctl):
    graph = layer()
    whole = graph.SerializeToString()
    for end in 1, 30, len(whole) // 2, len(whole) - 1:
        relaxctl("check", relaxctl.write("cut.onnx", whole[:end]), status=1)
    graph.graph.initializer[0].raw_data = WEIGHTS.tobytes()[:-4]
    assert codes(relaxctl.check(relaxctl.write("m.onnx", graph), status=1)) == ["invalid-onnx"]


@pytest.mark.parametrize("place", [[], ["--local"]])
def test_external_data(relaxctl, place):
    (relaxctl.folder / "deep").mkdir()
    save_apart(relaxctl.folder / "deep/m.onnx", 'la"yer.data')
    (output,) = relaxctl.check("deep/m.onnx", *place)["interface"]["outputs"]
    assert output["struct_info"]["shape"] == ["n", 8, 8]
    np.save(relaxctl.folder / "x.npy", ROWS)
    relaxctl("run", "deep/m.onnx", *place, "--input", "x=x.npy", "--output", "y.npy")
    expected = (ROWS @ WEIGHTS).reshape(2, 8, 8)
    np.testing.assert_array_equal(np.load(relaxctl.folder / "y.npy"), expected, strict=True)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_a_model_cannot_have_files_outside_its_folder_sent(relaxctl, way):
    save_apart(relaxctl.folder / "outer.onnx")
    data = relaxctl.folder / "layer.data"
    location = {"relative": "../layer.data", "absolute": str(data), "link": "link"}[way]
    graph = onnx.load(relaxctl.folder / "outer.onnx", load_external_data=False)
    for tensor in graph.graph.initializer:
        tensor.external_data[0].value = location
    name = relaxctl.write("inner/m.onnx", graph)
    (relaxctl.folder / "inner/link").symlink_to(data)
    assert upload_of(relaxctl, name) == graph.SerializeToString()
    assert upload_of(relaxctl, name, "--whole") == graph.SerializeToString()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_results_in_a_folder(relaxctl, dtype):
    source = f'fn main(x: {dtype}[2, 3], s: {dtype}[]) outputs ["../up", "s"] {{ return (x, s) }}'
    matrix, scalar = np.arange(6).reshape(3, 2).astype(dtype).T, np.ones((), dtype)
    np.save(relaxctl.folder / "x.npy", matrix)
    np.save(relaxctl.folder / "s.npy", scalar)
    inputs = "--input", "x=x.npy", "--input", "s=s.npy"
    paths = relaxctl("run", "-", *inputs, "--output", "out/", input=source).stdout.split()
    assert paths == ["out/..%2Fup.npy", "out/s.npy"]
    for path, expected in zip(paths, (matrix, scalar)):
        np.testing.assert_array_equal(np.load(relaxctl.folder / path), expected, strict=True)


def test_safetensors_as_results_inputs_and_weights(relaxctl):
    source = relaxctl.write("m", 'fn main(x: float32[2]) outputs ["x"] { y = add(x, x); return y }')
    relaxctl("run", source, "--input", "x=[1, 2]", "--output", "x.safetensors")
    assert (relaxctl.folder / "x.safetensors").read_bytes().endswith(struct.pack("<2f", 2, 4))
    assert relaxctl.json("run", source, "--input", "x.safetensors")["result"]["data"] == [4, 8]
    assert relaxctl.json("run", source, "--weights", "x.safetensors")["result"]["data"] == [4, 8]


def test_a_failed_run_writes_nothing(relaxctl):
    np.save(relaxctl.folder / "x.npy", ROWS.astype(np.float64))
    run = "run", relaxctl.write("m.onnx", layer()), "--output", "y.npy", "--input"
    assert "float64" in relaxctl(*run, "x=x.npy", status=1).stderr
    assert "cannot read absent.npy" in relaxctl(*run, "x=absent.npy", status=2).stderr
    assert not (relaxctl.folder / "y.npy").exists()
