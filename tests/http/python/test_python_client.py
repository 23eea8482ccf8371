"""The Python client: values, the forms of a model, errors and connections."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnx_graphs
import pytest
import relaxd
from numpy.testing import assert_array_equal
from relaxd.testing import assert_shapes

DOUBLE = "fn main(x: float32[n]) { y = add(x, x); return y }"
MISMATCH = "fn main(x: float32[n, 3], w: float32[4, 2]) {\n  y = matmul(x, w)\n  return y\n}"
X = np.float32([1, 2])
DTYPES = [
    bool,
    ml_dtypes.bfloat16,
    "f2",
    "f4",
    "f8",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
]


def identity(dtype):
    return f"fn main(x: {np.dtype(dtype).name}[...]) {{ return x }}"


def scaler():
    return onnx_graphs.model("(float[n] x) => (float[n] y) { y = Mul(x, w) }", w=np.float32([2]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_come_back_as_they_went(python_client, dtype):
    grid = np.arange(6).reshape(2, 3).astype(dtype)
    for x in (grid, grid.T, grid[:, ::2], grid[:0], np.asarray(grid[1, 1])):
        by_name = python_client.run(identity(dtype), {"x": x})
        by_position = python_client.debug(identity(dtype), [x]).result
        for result in (by_name, by_position):
            assert_array_equal(result, x, strict=True)
            assert result.flags.writeable


def test_extreme_values_large_arrays_and_the_other_byte_order(python_client):
    extremes = [np.uint64([2**64 - 1]), np.float64([np.nan, -np.inf, 5e-324])]
    for x in (*extremes, np.arange(300_000, dtype=">i4")):
        assert_array_equal(python_client.run(identity(x.dtype), {"x": x}), x)
    with pytest.raises(TypeError, match="complex64"):
        python_client.run(DOUBLE, {"x": np.complex64([1])})


def test_results_keep_their_structure(python_client):
    program = """fn main(module: float32[n], k: prim[int64], list: int8[2]) {
      return (module, (shape_of(module), k), list) }"""
    inputs = {"module": X, "k": np.int64(7), "list": [3, 4]}
    for result in python_client.run(program, inputs), python_client.debug(program, inputs).result:
        x, (shape, k), listed = result
        assert (list(x), list(shape), k, list(listed)) == ([1, 2], [2], 7, [3, 4])

    named = onnx_graphs.model(
        "(float[n] x) => (float[n] a, int64[1] b) { a = Neg(x) b = Shape(x) }"
    )
    for result in python_client.run(named, [X]), python_client.debug(named, [X]).result:
        assert {name: list(array) for name, array in result.items()} == {"a": [-1, -2], "b": [2]}


def test_every_form_of_a_model(python_client, tmp_path):
    document = python_client.legalize(DOUBLE)
    (tmp_path / "double.json").write_text(json.dumps(document))
    onnx.save(scaler(), tmp_path / "{double}.onnx")
    files = [tmp_path / "double.json", str(tmp_path / "{double}.onnx")]
    for model in (DOUBLE, document, scaler(), scaler().SerializeToString(), *files):
        assert_array_equal(python_client.run(model, {"x": X}), 2 * X)
        assert python_client.infer(model).shapes["return"] == ("n",)
    with pytest.raises(FileNotFoundError):
        python_client.infer("missing.onnx")
    with pytest.raises(TypeError, match="not int"):
        python_client.infer(3)


def test_external_data_goes_along_only_from_the_models_folder(python_client, tmp_path):
    path = tmp_path / "inner/model.onnx"
    path.parent.mkdir()
    location = "w" * 150  # its length takes two bytes
    onnx.save(scaler(), path, save_as_external_data=True, location=location, size_threshold=0)
    assert_array_equal(python_client.run(path, {"x": X}), 2 * X)

    (path.parent / location).rename(tmp_path / "outside")
    (path.parent / "link").symlink_to(tmp_path / "outside")
    for outside in ("../outside", str(tmp_path / "outside"), "link"):
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = outside
        path.write_bytes(model.SerializeToString())
        with pytest.raises(relaxd.ModelError) as raised:
            python_client.run(path, {"x": X})
        assert raised.value.code == "weights-absent"


@pytest.mark.parametrize("location", ["module", "request", "weights"])
def test_external_data_may_have_the_name_of_a_part(python_client, relaxctl, tmp_path, location):
    path = tmp_path / "model.onnx"
    onnx.save(scaler(), path, save_as_external_data=True, location=location, size_threshold=0)
    stored = python_client.upload(path)
    assert_array_equal(python_client.run(stored, {"x": X}), 2 * X)
    assert relaxctl("push", path).stdout.strip() == stored.reference


def test_the_store(start_daemon):
    program = "fn main(x: float32[n], w: float32[]) { return multiply(x, w) }"
    with relaxd.Client(start_daemon().url) as client:
        stored = client.upload(program, "triple", weights={"w": np.float32(3)})
        for model in (stored, relaxd.Stored("triple")):
            assert_array_equal(client.run(model, {"x": X}), 3 * X)
        assert [(x["id"], x["names"]) for x in client.models()] == [(stored.reference, ["triple"])]
        client.delete(relaxd.Stored("triple"))
        client.delete(stored)
        with pytest.raises(relaxd.Error) as raised:
            client.run(stored, {"x": X})
    assert (raised.value.status, raised.value.code) == (404, "unknown-model")


def test_an_error_prints_its_line(python_client, tmp_path):
    path = tmp_path / "wrong.relax"
    path.write_text(MISMATCH)
    with pytest.raises(relaxd.ModelError) as raised:
        python_client.infer(path)
    head, *rest = str(raised.value).splitlines()
    assert head.startswith("error[shape-mismatch]: matmul: 3 (axis 1 of parameter `x`")
    assert rest[:3] == [
        f" --> {path}:2:3 in `y` of `main`",
        "  |   y = matmul(x, w)",
        "  |   ^",
    ]
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)

    with pytest.raises(relaxd.Error, match="assume") as raised:
        python_client.infer(DOUBLE, asume=["n > 1"])
    assert raised.value.diagnostics[0].source is None


def test_warnings_and_requirements_are_returned(python_client):
    inference = python_client.infer(MISMATCH.replace("n, 3", "n, k"))
    assert [x["condition"] for x in inference.requires] == ["k == 4"]
    assert [x.severity for x in inference.diagnostics] == ["warning"]


def test_debug_reports_what_a_failed_run_got_to(python_client):
    program = "fn main(x: float32[n]) { y = log(x); z = take(y, [5]); return z }"
    report = python_client.debug(program, {"x": np.float32([1, -1])}, watch=["y"], trace=True)
    assert (report.ok, report.first_nan, report.diagnostics[0].binding) == (False, "y", "z")
    assert_array_equal(report.watched["y"], [0, np.nan])
    with pytest.raises(relaxd.ModelError):
        python_client.debug(MISMATCH, "random", trace=True)


def test_threads_share_a_client(python_client):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: python_client.run(DOUBLE, {"x": [i]})[0], range(40))
    assert list(results) == list(range(0, 80, 2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_its_own_connection(start_daemon):
    daemon = start_daemon()

    def in_the_child():
        client.models()
        assert daemon.metric("relaxd_connections") == 3  # the parent's, its own, and this question

    with relaxd.Client(daemon.url) as client:
        client.models()
        child = multiprocessing.get_context("fork").Process(target=in_the_child)
        child.start()
        child.join()
        assert child.exitcode == 0


def test_a_transformed_module_runs(python_client):
    program = "fn main(x: float32[n]) { return sum(multiply(x, x)) }"
    module = python_client.transform(program, [{"name": "gradient", "wrt": ["x"]}])
    value, (gradient,) = python_client.run(module, {"x": X}, function="main_adjoint")
    assert (value, list(gradient)) == (5, [2, 4])


def test_tokens_refusals_and_lost_connections(start_daemon, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text("secret\n")
    flags = ["--token-file", tmp_path / "tokens", "--max-body-bytes", "64K", "--idle-seconds", 1]
    daemon = start_daemon(*flags)
    monkeypatch.setenv("RELAXD_URL", daemon.url)
    with relaxd.Client(token="wrong") as client, pytest.raises(relaxd.Error, match="unauthorized"):
        client.infer(DOUBLE)

    monkeypatch.setenv("RELAXD_TOKEN", "secret")
    with relaxd.Client() as client:
        with pytest.raises(relaxd.Error, match="body-too-large"):
            client.run(DOUBLE, {"x": np.zeros(1 << 22, np.float32)})
        assert client.models() == []
        idle = daemon.socket()
        assert idle.recv(1) == b""  # by now the daemon has closed the client's connection too
        assert client.models() == []
        daemon.stop()
        with pytest.raises(relaxd.Error, match="no reply from") as raised:
            client.models()
    assert raised.value.status is None


def test_assert_shapes(daemon, monkeypatch):
    monkeypatch.setenv("RELAXD_URL", daemon.url)
    program = "fn main(x: float32[n]) { y = concat((x, x)); return y }"
    assert_shapes(program, {"y": "float32[n + n]", "return": "float32[2 * n]"})
    with pytest.raises(AssertionError, match=r"float32\[2 \* n\]"):
        assert_shapes(program, {"y": "float32[n]"})
    with pytest.raises(AssertionError, match="shape-mismatch"):
        assert_shapes(MISMATCH, {})
