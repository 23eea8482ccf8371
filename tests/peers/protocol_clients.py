"""The /v2 routes, through the real clients of Triton and KServe."""

import asyncio

import kserve
import numpy as np
import pytest
import tritonclient.http as triton
from manual import Reader, example_with
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"
PAIR = """fn main(x: float32[n, 2]) outputs ["double", "flipped"] {
  double = add(x, x); flipped = permute_dims(x); return (double, flipped) }"""
X = np.array([[1, 2], [3, np.inf], [-np.inf, 0.1]], np.float32)


@pytest.fixture(autouse=True)
def stored(client):
    client.put("/v1/models/pair", PAIR).ok()


@pytest.fixture
def server(daemon):
    with triton.InferenceServerClient(f"127.0.0.1:{daemon.port}") as connection:
        yield connection


def inputs(array, binary=True):
    tensor = triton.InferInput("x", array.shape, np_to_triton_dtype(array.dtype))
    tensor.set_data_from_numpy(array, binary)
    return [tensor]


def test_the_manual(start_daemon, relaxd, tmp_path):
    reader = Reader(start_daemon, relaxd, tmp_path)
    reader.follow(example_with("docs/inference-protocol.md", "/v1/models/double"))
    reader.follow(example_with("docs/inference-protocol.md", "tritonclient"))


def test_triton_health_and_metadata(server):
    assert server.is_server_live() and server.is_server_ready()
    assert server.get_server_metadata()["name"] == "relaxd"
    assert server.is_model_ready("pair") and server.is_model_ready("pair", "1")
    assert not server.is_model_ready("absent") and not server.is_model_ready("pair", "2")
    assert server.get_model_metadata("pair")["outputs"][1]["shape"] == [2, -1]
    assert server.get_model_config("pair")["input"][0]["data_type"] == "TYPE_FP32"
    assert "pair" in [model["name"] for model in server.get_model_repository_index()]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", DTYPES.split())
def test_triton_datatypes(server, client, dtype, binary):
    client.put("/v1/models/same", f"fn main(x: {dtype}[n]) {{ return x }}").ok()
    extreme = np.iinfo(dtype).max if "int" in dtype else np.nan
    array = np.array([0, 1, extreme], dtype)
    wanted = [triton.InferRequestedOutput("result", binary)]
    result = server.infer("same", inputs(array, binary), outputs=wanted)
    np.testing.assert_array_equal(result.as_numpy("result"), array, strict=True)


@pytest.mark.parametrize("coding", [None, "gzip", "deflate"])
@pytest.mark.parametrize("rows", [3, 300_000])
def test_triton_compression(server, coding, rows):
    array = np.resize(X, (rows, 2))
    codings = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    result = server.infer("pair", inputs(array), request_id="r1", timeout=60_000_000, **codings)
    assert result.get_response()["id"] == "r1"
    np.testing.assert_array_equal(result.as_numpy("double"), array * 2)
    np.testing.assert_array_equal(result.as_numpy("flipped"), array.T)


def test_triton_errors(server):
    with pytest.raises(InferenceServerException, match="float64"):
        server.infer("pair", inputs(X.astype(np.float64)))
    with pytest.raises(InferenceServerException, match="absent"):
        server.infer("absent", inputs(X))


def with_kserve(method, *arguments, **options):
    async def call():
        connection = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2", retries=0))
        try:
            return await getattr(connection, method)(*arguments, **options)
        finally:
            await connection.close()

    return asyncio.run(call())


def kserve_request(array, binary, name="x"):
    tensor = kserve.InferInput(name, list(array.shape), "FP32")
    tensor.set_data_from_numpy(array, binary_data=binary)
    return kserve.InferRequest("pair", [tensor], "r2", parameters={"binary_data_output": binary})


def test_kserve_health(daemon):
    assert with_kserve("is_server_live", daemon.url) and with_kserve("is_server_ready", daemon.url)
    assert with_kserve("is_model_ready", daemon.url, "pair")


@pytest.mark.parametrize("binary", [True, False])
def test_kserve_inference(daemon, binary):
    array = np.array([[1, 2], [3, 3e38]], np.float32)
    reply = with_kserve("infer", daemon.url, kserve_request(array, binary), model_name="pair")
    assert (reply.model_name, reply.id) == ("pair", "r2")
    double, flipped = (output.as_numpy() for output in reply.outputs)
    np.testing.assert_array_equal(double, [[2, 4], [6, np.inf]])
    np.testing.assert_array_equal(flipped, array.T, strict=True)


def test_kserve_errors(daemon):
    with pytest.raises(Exception, match="has no parameter `y`"):
        with_kserve("infer", daemon.url, kserve_request(X, True, "y"), model_name="pair")
