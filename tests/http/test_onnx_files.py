"""ONNX files as exporters really write them, and files that are wrong."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_graphs import envelope, floats, ints, model, post_infer, post_run, run, shapes
from tensors import assert_close, decode


def relu_of(*shapes_of_inputs):
    """A model whose inputs x0, x1, ... have these shapes."""
    inputs = [
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, shape)
        for i, shape in enumerate(shapes_of_inputs)
    ]
    nodes = [helper.make_node("Relu", ["x0"], ["y"])]
    return helper.make_model(helper.make_graph(nodes, "g", inputs, [onnx.ValueInfoProto(name="y")]))


def errors(reply):
    assert reply.status == 422, reply.text
    return [x for x in reply.json["diagnostics"] if x["severity"] == "error"]


def test_an_initializer_that_is_also_an_input_is_a_constant(client):
    graph = model("(float[2] x, float[2] w) => (y) { y = Mul(x, w) }", w=floats(2, 3))
    params = post_infer(client, graph).ok()["functions"]["main"]["params"]
    assert [param["name"] for param in params] == ["x"]
    assert_close(run(client, graph, x=floats(5, 7)), floats(10, 21))


def test_optional_inputs_and_outputs_may_be_left_out(client):
    graph = model(
        """(float[1, 2] x) => (y, inverse) {
            y = Clip(x, "", high)
            normalized, "", inverse = LayerNormalization<epsilon = 0.0>(x, scale, "")
        }""",
        high=np.float32(2),
        scale=floats(1, 1),
    )
    assert_close(run(client, graph, x=floats([-3, 5])), (floats([-3, 2]), floats([0.25])))


def test_nodes_may_come_in_any_order(client):
    nodes = [helper.make_node("Neg", [f"x{i}"], [f"x{i + 1}"]) for i in reversed(range(20001))]
    graph = model("(float[1] x0) => (x20001) { x1 = Neg(x0) }")
    del graph.graph.node[:]
    graph.graph.node.extend(nodes)
    assert_close(run(client, graph, x0=floats(4)), floats(-4))


def test_a_subgraph_may_use_a_later_node(client):
    graph = model("""(bool c, float[1] x) => (y) {
        y = If(c) <then_branch = a () => (t) { t = Neg(late) }, else_branch = b () => (late) {}>
        late = Add(x, x)
    }""")
    assert_close(run(client, graph, c=np.array(True), x=floats(3)), floats(-6))


def test_names_may_hold_any_characters(client):
    names = ["input:0", '/a/b c/"d"\\~', "结果.1"]
    graph = relu_of([2])
    graph.graph.input[0].name = graph.graph.node[0].input[0] = names[0]
    graph.graph.node[0].output[0] = names[1]
    graph.graph.node.append(helper.make_node("Neg", [names[1]], [names[2]]))
    graph.graph.output[0].name = names[2]
    assert list(shapes(post_infer(client, graph).ok())) == names
    reply = post_run(client, graph, {names[0]: floats(-1, 2)}, watch=[names[1]]).ok()
    assert_close(decode(reply["watched"][names[1]]), floats(0, 2))


def test_bytes_that_are_not_text_are_spelt_out(client):
    content = model("(float[1] x) => (abcd) { abcd = Neg(x) }").SerializeToString()
    reply = client.post("/v1/infer", content.replace(b"abcd", b"a\xff\0d")).ok()
    assert "a\\xff\\x00d" in shapes(reply)


@pytest.mark.parametrize(
    "declared, meant",
    [
        ([["batch size", "seq-len"]], [["batch_size", "seq_len"]]),
        ([["past + 1"], ["past"]], [["past + 1"], ["past"]]),
        ([["past + 1"]], [["past_1"]]),
        ([["a b", "a_b", "a b"]], [["a_b_2", "a_b", "a_b_2"]]),
        ([["3d", "min"]], [["dim_3d", "dim_min"]]),
    ],
)
def test_dimension_names(client, declared, meant):
    found = shapes(post_infer(client, relu_of(*declared)).ok())
    assert [found[f"x{i}"] for i in range(len(meant))] == meant


def test_unnamed_dimensions_are_independent(client):
    graph = relu_of([None, -1, "?", "-1"])
    assert len(set(shapes(post_infer(client, graph).ok())["y"])) == 4
    assert run(client, graph, x0=np.ones((1, 2, 3, 4), np.float32)).shape == (1, 2, 3, 4)


def test_a_computed_dimension_is_checked(client):
    inputs = {"x0": floats(1, 2), "x1": floats(1, 2)}
    reply = post_run(client, relu_of(["past + 1"], ["past"]), inputs).ok()
    assert [d["code"] for d in reply["diagnostics"]] == ["misnamed-dimension"]


@pytest.mark.parametrize("declared", ["float[1, 3]", "float[n, 4]", "float[n]", "int64[n, 3]"])
def test_a_stale_annotation_is_a_warning(client, declared):
    graph = model(f"(float[n, 3] x) => ({declared} y) {{ y = Relu(x) }}")
    reply = post_infer(client, graph).ok()
    (warning,) = reply["diagnostics"]
    assert (warning["severity"], warning["code"]) == ("warning", "stale-annotation")
    assert warning["binding"] == "y" and shapes(reply)["y"] == ["n", 3]
    assert run(client, graph, x=np.ones((2, 3), np.float32)).shape == (2, 3)


def test_a_true_annotation_is_silent(client):
    graph = model("(float[n, 3] x) => (float[Reluy_dim_0, 3] y) { y = Relu(x) }")
    assert post_infer(client, graph).ok()["diagnostics"] == []


def test_only_the_outputs_asked_for_come_back(client):
    graph = model("(float[1] x) => (a, b, x) { a = Neg(x) b = Add(x, x) }")
    inputs = {"x": floats(3)}
    assert post_run(client, graph, inputs).ok()["result"]["names"] == ["a", "b", "x"]
    assert_close(decode(post_run(client, graph, inputs, outputs=["b"]).ok()["result"]), floats(6))
    assert "`c`" in post_run(client, graph, inputs, outputs=["c"]).error(422)["message"]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
)
def test_weights_in_typed_fields(client, dtype):
    weight = np.array([-3, 0, 100]).astype(dtype)
    graph = model("() => (y) { y = Identity(w) }")
    element_type = helper.np_dtype_to_tensor_dtype(weight.dtype)
    graph.graph.initializer.append(helper.make_tensor("w", element_type, [3], weight))
    assert_close(run(client, graph), weight)


@pytest.mark.parametrize(
    "element_type, values",
    [
        (TensorProto.INT4, [-8, 7, -1]),
        (TensorProto.UINT4, [15, 0, 8]),
        (TensorProto.FLOAT4E2M1, [-6, 0.5, 1.5]),
        (TensorProto.FLOAT8E4M3FN, [448, -(2**-9), np.nan]),
        (TensorProto.FLOAT8E4M3FNUZ, [240, 2**-10, np.nan]),
        (TensorProto.FLOAT8E5M2, [57344, 2**-16, -1.25]),
    ],
)
def test_small_weights_are_dequantized(client, element_type, values):
    graph = model("(float s) => (y) { y = DequantizeLinear(w, s) }", 23)
    graph.graph.initializer.append(helper.make_tensor("w", element_type, [3], values))
    np.testing.assert_array_equal(run(client, graph, s=np.float32(2)), 2 * floats(*values))


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_weights(client, indices):
    graph = model("() => (y) { y = Neg(w) }")
    parts = [onnx.numpy_helper.from_array(x, "w") for x in (floats(4, 5), indices)]
    graph.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_close(run(client, graph), floats([0, -4, 0], [0, 0, -5]))


def test_a_path_in_a_model_is_never_opened(client, tmp_path):
    (tmp_path / "w.bin").write_bytes(floats(1, 2).tobytes())
    graph = model("(float[n, 2] x) => (y) { y = Add(x, w) }", w=floats(0, 0))
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], str(tmp_path / "w.bin"))
    graph.graph.initializer[0].ClearField("raw_data")
    reply = post_infer(client, graph).ok()
    assert shapes(reply)["y"] == ["n", 2]
    assert [(x["severity"], x["code"]) for x in reply["diagnostics"]] == [
        ("note", "weights-absent")
    ]
    post_run(client, graph, {"x": floats([1, 1])}).error(422, "weights-absent")


def test_one_reply_lists_all_that_is_unsupported(client):
    graph = model("""(float[n, 3] x, complex64[1] s) => (b, d, e, f) <float[n, 7] a> {
        a = local.Mystery(x)
        b = Relu(a)
        c = Rellu(x)
        d = Neg(c)
        e = StringConcat(s, s)
        f = local.Mystery(b)
        g = Transpose(x)
    }""")
    reply = post_infer(client, graph)
    found = {x["binding"]: x for x in errors(reply)}
    assert list(found) == ["s", "a", "c", "e"]
    assert {x["code"] for x in found.values()} == {"unsupported"}
    assert "COMPLEX64" in found["s"]["message"] and "local.Mystery" in found["a"]["message"]
    assert "Relu" in found["c"]["hint"]
    assert (shapes(reply.json)["b"], shapes(reply.json)["g"]) == (["n", 7], [3, "n"])


def test_what_is_unsupported_in_a_loop_is_reported(client):
    graph = model("""(int64 n, float[1] x) => (y) {
        y = Loop(n, "", x) <body = b (i, c, v) => (c, longer) <float[1] odd> {
            odd = local.Mystery(v)
            longer = Concat<axis = 0>(v, odd)
        }>
    }""")
    assert [x["op"] for x in errors(post_infer(client, graph))] == ["Mystery"]


@pytest.mark.parametrize(
    "node, code, words",
    [
        ("Softmax<axis = 3>(x)", "axis-out-of-range", ["Softmax", "3"]),
        ("Squeeze(x, one)", "shape-mismatch", ["`x`", "must be 1"]),
        ("Split<axis = 2>(x)", "shape-mismatch", ["5", "multiple of 2"]),
        ("Conv(x, scalar)", "rank-mismatch", ["`scalar`", "rank 3"]),
        ("MatMul(x, scalar)", "rank-mismatch", ["`scalar`"]),
        ("MaxPool<kernel_shape = [6]>(x)", "shape-mismatch", ["5", "6"]),
        ("MaxPool(x)", "missing-attribute", ["kernel_shape"]),
        ("MaxPool<kernel_shape = [2], strides = [0]>(x)", "invalid-attribute", ["strides"]),
        ('Pad<mode = "mirror">(x, one)', "invalid-attribute", ["mirror", "reflect"]),
        ("Add(x)", "argument-count", ["Add", "2"]),
        ("Add(x, one)", "dtype-mismatch", ["int64", "float32"]),
        ("Add(x, scalr)", "unknown-variable", ["`scalr`"]),
        ("Add(x, y)", "invalid-onnx", ["cycle"]),
    ],
)
def test_an_invalid_node_is_named(client, node, code, words):
    outputs = "y, z" if node.startswith("Split") else "y"
    text = f"(float[n, 3, 5] x) => (out) {{ [culprit] {outputs} = {node} out = Relu(y) }}"
    (error,) = errors(post_infer(client, model(text, one=ints(1), scalar=np.float32(1))))
    assert (error["code"], error["node"], error["binding"]) == (code, "culprit", "y")
    assert error["op"] == node.replace("<", "(").split("(")[0]
    assert all(word in error["message"] for word in words), error["message"]


def test_a_name_is_defined_once(client):
    graph = model("(float[1] x) => (y) { y = Neg(x) y = Relu(x) }")
    post_infer(client, graph).error(422, "duplicate-name")


def test_weights_must_fill_their_shape(client):
    graph = model("() => (y) { y = Neg(w) }", w=floats(1, 2))
    graph.graph.initializer[0].dims[0] = 3
    assert "12 bytes" in post_infer(client, graph).error(422, "invalid-onnx")["message"]


def convolution():
    text = """(float[n, 1, 4] x) => (y) {
        c = Conv<pads = [1, 1]>(x, w)
        y = Reshape(c, shape)
    }"""
    graph = model(text, w=floats([[1, 2, 3]]), shape=ints(0, -1))
    del graph.opset_import[1:]
    return graph.SerializeToString()


def test_a_file_that_is_cut_anywhere_is_refused(client):
    content = convolution()
    for length in range(1, len(content)):
        error = client.post("/v1/infer", content[:length]).error(422, "invalid-onnx")
        assert "truncated" in error["message"]


def test_a_damaged_file_gets_an_answer(client):
    content, generator = convolution(), random.Random(0)
    statuses = set()
    for _ in range(500):
        damaged = bytearray(content)
        damaged[generator.randrange(1, len(content))] = generator.randrange(256)
        statuses.add(client.post("/v1/infer", bytes(damaged)).status)
    assert statuses == {200, 422}


def test_a_function_may_not_call_itself(client):
    graph = model("""(float[1] x) => (y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 18]> F (a) => (b) { b = local.F(a) }""")
    post_infer(client, graph).error(422, "limit-exceeded")


def test_functions_that_double_at_each_level_are_stopped(client):
    header = '<domain: "local", opset_import: ["": 18]>'
    levels = [
        f"{header} F{i} (a) => (c) {{ b = local.F{i + 1}(a) c = local.F{i + 1}(b) }}"
        for i in range(30)
    ]
    last = f"{header} F30 (a) => (b) {{ b = Identity(a) }}"
    graph = model(" ".join(["(float[1] x) => (y) { y = local.F0(x) }", *levels, last]))
    assert [x["code"] for x in errors(post_infer(client, graph))] == ["limit-exceeded"]


def test_a_legalized_model_can_be_posted_back(client):
    graph = model("(float[2, 2] x, int64[1] a) => (y) { y = ReduceSum<keepdims = 0>(x, a) }")
    module = client.post("/v1/legalize", envelope(graph)).ok()["module"]
    reply = client.post("/v1/run", {"module": module, "inputs": {"x": [[1, 2], [3, 4]], "a": [1]}})
    assert_close(decode(reply.ok()["result"]), floats(3, 7))
