"""Tensors whose names mean something to multipart requests or to safetensors."""

import io
import json
import subprocess

import numpy as np
import pytest
from onnx_graphs import floats
from tensors import assert_close, call, decode, module

RESERVED = ["weights", "request", "module"]
X = floats(1, 2)


def negation(name):
    return module({name: "float32[2]"}, [], call("negative", name))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def curl(daemon, relaxctl, *fields):
    form = [word for field in fields for word in ("-F", field)]
    command = ["curl", "-sS", "--noproxy", "*", f"{daemon.url}/v1/run", *form]
    return json.loads(subprocess.check_output(command, cwd=relaxctl.folder))


@pytest.mark.parametrize("name", RESERVED)
def test_inputs_as_parts(daemon, client, relaxctl, name):
    relaxctl.write("m.json", negation(name))
    relaxctl.write("x.npy", npy(X))
    stored = client.post("/v1/models", negation(name)).ok()["id"]
    for model in ("module=@m.json", f"model={stored}"):
        for given in (f"{name}=@x.npy", f"./{name}=@x.npy", f"./{name}=[1, 2]"):
            assert_close(decode(curl(daemon, relaxctl, model, given)["result"]), -X)
    (missing,) = curl(daemon, relaxctl, "module=@m.json")["diagnostics"]
    assert f"`./{name}`" in missing["hint"]


@pytest.mark.parametrize("name", [*RESERVED, "__metadata__"])
def test_inputs_of_the_clients(relaxctl, python_client, name):
    relaxctl.write("m.json", negation(name))
    for value in (relaxctl.write("x.npy", npy(X)), "[1, 2]"):
        reply = relaxctl.json("run", "m.json", "--input", f"{name}={value}")
        assert_close(decode(reply["result"]), -X)
    for value in (X, [1, 2]):
        assert_close(python_client.run(negation(name), {name: value}), -X)


def test_an_output_with_the_name_of_the_metadata(client, relaxctl, python_client):
    names = ["__metadata__", "__metadata__1"]
    program = module(
        {"x": "float32[2]"}, [], {"tuple": ["x", call("negative", "x")]}, outputs=names
    )
    file = client.post("/v1/run?format=safetensors", {"module": program, "inputs": [[1, 2]]}).body
    header = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])
    assert header.pop("__metadata__") == {"__metadata__": "__metadata__2"}
    assert header.keys() == {"__metadata__2", "__metadata__1"}

    results = python_client.run(program, {"x": X})
    relaxctl("run", relaxctl.write("m.json", program), "--input", "x=[1, 2]", "--output", "out/")
    for name, expected in zip(names, (X, -X), strict=True):
        assert_close(results[name], expected)
        assert_close(np.load(relaxctl.folder / f"out/{name}.npy"), expected)
