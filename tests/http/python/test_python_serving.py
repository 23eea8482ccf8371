"""A private daemon, and what a run has to say beside its result."""

import numpy as np
import pytest
import relaxd as package
from onnx_graphs import model
from test_pytorch_metadata import TRACE, positions


def test_a_private_daemon_lasts_as_long_as_the_with(relaxd):
    with package.serve("--workers", "1", program=relaxd) as client:
        stored = client.upload("fn main(x: float32[n]) { return negative(x) }")
        assert client.run(stored, {"x": [1, 2]}).tolist() == [-1, -2]
    with pytest.raises(package.Error):
        client.models()


def test_a_daemon_that_cannot_start_says_why(relaxd):
    refused = package.serve("--no-such-flag", program=relaxd)
    with pytest.raises(package.Error, match="no-such-flag"), refused:
        pass


def test_the_warnings_of_a_run_are_raised(daemon):
    graph = model("(float[n] a, float[n] b) => (y) { y = Concat<axis = 0>(a, b) }")
    inputs = {"a": np.ones(1, np.float32), "b": np.ones(2, np.float32)}
    with package.Client(daemon.url) as client, pytest.warns(package.ModelWarning) as caught:
        assert client.run(graph, inputs).shape == (3,)
    assert caught[0].message.diagnostic.code == "misnamed-dimension"
    assert caught[0].filename == __file__


def test_a_diagnostic_shows_the_line_of_pytorch(daemon):
    with package.Client(daemon.url) as client:
        (warning,) = client.infer(positions(stack_trace=TRACE)).diagnostics
    assert "nets/embed.py:2 in `places`" in str(warning) and "| places = self.table" in str(warning)
