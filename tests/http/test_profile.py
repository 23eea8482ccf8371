"""The profile of the optimized plan."""

import numpy as np
from onnx_graphs import model, post_run

LAYER = """(float[n, 64] x) => (float[n, 32] y) {
    product = MatMul(x, w)
    biased = Add(product, b)
    active = Relu(biased)
    raised = Exp(active)
    y = Neg(raised)
}"""


def profiled(client, **options):
    graph = model(LAYER, w=np.ones((64, 32), np.float32), b=np.ones(32, np.float32))
    return post_run(client, graph, {"x": np.zeros((3, 64), np.float32)}, **options)


def test_each_kernel_names_the_bindings_that_it_covers(client):
    profile = profiled(client, profile=True).ok()["profile"]
    kernels = [(x["kernel"], x["bindings"], x["shape"], x["count"]) for x in profile["kernels"]]
    assert kernels == [
        ("fused_matmul", ["product", "biased", "active"], [3, 32], 1),
        ("map", ["raised", "y"], [3, 32], 1),
    ]
    assert profile["kernels"][1]["method"] == "negative(exp(x0))"
    assert all(x["micros"] > 0 for x in profile["kernels"])
    assert profile["weight_bytes"] >= 65 * 32 * 4 and profile["winograd_bytes"] == 0
    assert profile["activation_bytes"] >= 3 * 32 * 4


def test_the_text_form_is_a_table(client):
    graph = model(LAYER, w=np.ones((64, 32), np.float32), b=np.ones(32, np.float32))
    path = "/v1/run?profile&inputs=random&format=text"
    lines = client.post(path, graph.SerializeToString()).text.splitlines()
    assert any("fused_matmul (packed)" in x and "product, biased, active" in x for x in lines)


def test_there_is_none_unless_asked_for(client):
    assert "profile" not in profiled(client).ok()
    assert "profile" not in profiled(client, profile=False).ok()


def test_a_kernel_in_a_loop_has_one_entry(client):
    graph = model(
        """(float[4] x, int64 trips) => (float[4] y) {
            y = Loop(trips, "", x) <
              body = turn(int64 i, bool go, float[4] a) => (bool on, float[4] b) {
                on = Identity(go)
                b = Sin(a)
            }>
        }"""
    )
    inputs = {"x": np.ones(4, np.float32), "trips": np.array(5)}
    kernels = post_run(client, graph, inputs, profile=True).ok()["profile"]["kernels"]
    assert [x["count"] for x in kernels if x.get("method") == "sin(x0)"] == [5]
