"""States from relaxctl and from the Python client."""

import importlib

import pytest
from stateful import CARRY, JOURNAL, rows


def test_relaxctl(relaxctl):
    relaxctl("push", relaxctl.write("journal.onnx", JOURNAL), "--name", "cli-journal")
    state = (
        "state:"
        + relaxctl("state", "model:cli-journal", "--carry", "present*=past*").stdout.strip()
    )
    inputs = [
        word for x in ("x=[[[1, 2, 3, 4]]]", "index=0", "rounds=0") for word in ("--input", x)
    ]
    relaxctl("run", state, *inputs, "--step", "0")
    assert "wrong-step" in relaxctl("run", state, *inputs, "--step", "0", status=2).stderr
    copy = "state:" + relaxctl("state", state, "--copy").stdout.strip()
    relaxctl("state", state, "--delete")
    assert relaxctl.json("run", copy, *inputs, "--outputs", "total[0, -1]")["result"]["data"] == [8]
    assert "step 2" in relaxctl("state", copy).stdout
    assert "unknown-state" in relaxctl("state", state, status=2).stderr


def test_python(python_client):
    error = importlib.import_module("relaxd").Error
    inputs = {"x": rows(2), "index": 0, "rounds": 0}
    with python_client.state(python_client.upload(JOURNAL), carry=CARRY) as state:
        assert state.run(inputs).tolist() == [[2] * 4]
        with state.copy() as copy:
            assert copy.run(inputs, outputs=["total[0, 0]"], step=1) == 4
        with pytest.raises(error, match="at step 1"):
            state.run(inputs, step=0)
        assert python_client.state(state.id).describe()["step"] == 1
        assert state.id not in repr(state)
    with pytest.raises(error, match="no state"):
        state.describe()
