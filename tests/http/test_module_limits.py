"""The fixed limits of include/relax/limits.h, each at its value and one past it."""

import re

import classical_graphs
import onnx
import onnx_graphs
import pytest
from harness import ROOT
from limits import DEFINITIONS, assert_boundary, limit
from samples import module, run_of
from tensors import call, function, let


def of_rank(rank):
    return module({"dtype": "float32", "shape": [1] * rank}, [], "x")


def nested_tuples(depth):
    body = [{"let": f"t{i + 1}", "tuple": [f"t{i}" if i else "x"]} for i in range(depth)]
    return module("float32[]", body, "x")


def nested_dimension(depth):
    return module("float32[n]", [], {"shape": ["(" * depth + "n" + ")" * depth]})


def wide_tuple(size):
    """The tuple itself counts as one."""
    return module("float32[]", [{"let": "t", "tuple": ["x"] * (size - 1)}], "x")


def sum_of_products(factor_counts):
    """Each term has a symbol of its own, and shares the others."""
    terms = [[f"a{i}", *(f"b{j}" for j in range(n - 1))] for i, n in enumerate(factor_counts)]
    names = sorted({name for term in terms for name in term})
    params = [{"name": name, "struct_info": {"kind": "prim", "dtype": "int64"}} for name in names]
    dimension = "+".join("*".join(term) for term in terms)
    return {"functions": {"main": {"params": params, "return": {"shape": [dimension]}}}}


def long_sum(terms):
    return sum_of_products([1] * terms)


def large_dimension(size):
    """The sum, each product and each symbol count as one."""
    whole, rest = divmod(size - 4, 32)
    return sum_of_products([31] * whole + [rest + 2])


def known_values(count):
    return module({"dtype": "int64", "shape": [count], "values": [1] * count}, [], "x")


def map_of_inputs(count):
    expression = "x0"
    for i in range(1, count):
        expression = f"add({expression}, x{i})"
    return module("float32[]", [], call("map", *["x"] * count, expression=expression))


def map_of_calls(count):
    return module("float32[]", [], call("map", "x", expression="exp(" * count + "x0" + ")" * count))


def window_with_stride(stride):
    return module("float32[1, 1, 4]", [], call("nn.max_pool1d", "x", strides=stride))


def layout_with_factor(factor):
    pooled = call("nn.max_pool1d", "x", layout=f"NCW{factor}c")
    return module(f"float32[1, 1, 4, {factor}]", [], pooled)


def regions_with_samples(count):
    rois = {"const": {"dtype": "float32", "data": [[0, 0, 0, 1, 1]]}}
    attrs = {"pooled_size": 1, "spatial_scale": 1, "sample_ratio": count}
    return module("float32[1, 1, 2, 2]", [], call("vision.roi_align", "x", rois, **attrs))


def nested_loop_expression(depth):
    """The whole expression counts as one level."""
    value = "(" * (depth - 1) + "1" + ")" * (depth - 1)
    kernel = {"kind": "loops", "params": [], "body": [{"let": "v", "value": value}]}
    return {"functions": {"kernel": kernel}}


def assuming(count):
    conditions = [f"n <= {1000 + i}" for i in range(count)]
    return {"module": module("float32[n]", [], "x"), "assume": conditions}


def shape_patterns(count):
    patterns = {"*" * (i + 1): "float32[2]" for i in range(count)}
    return {"module": module("float32[n]", [], "x"), "shapes": patterns}


def nested_onnx_functions(depth):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    callees = [f"local.F{i}" for i in range(1, depth)] + ["Identity"]
    functions = [f"{header} F{i} (a) => (b) {{ b = {x}(a) }}" for i, x in enumerate(callees)]
    graph = "(float[1] x) => (y) { y = local.F0(x) }"
    return onnx_graphs.model(" ".join([graph, *functions])).SerializeToString()


def nested_onnx_graphs(depth):
    """The model's own graph counts as one. Python's protobuf would refuse to nest this deep."""

    def field(number, content):
        size = len(content) | 1 << 14  # always two bytes, which protobuf allows
        return bytes([number << 3 | 2, size & 0x7F | 0x80, size >> 7 & 0x7F]) + content

    empty = onnx.GraphProto(output=[{"name": "c"}]).SerializeToString()
    graph = empty
    for level in range(1, depth):
        node = onnx.NodeProto(op_type="If", input=["c"], output=[f"y{level}"]).SerializeToString()
        for name, branch in (("then_branch", graph), ("else_branch", empty)):
            attribute = onnx.AttributeProto(name=name, type="GRAPH").SerializeToString()
            node += field(5, attribute + field(6, branch))
        graph = field(1, node) + onnx.GraphProto(output=[{"name": f"y{level}"}]).SerializeToString()
    condition = onnx.helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, [])
    graph += onnx.GraphProto(input=[condition]).SerializeToString()
    head = onnx.ModelProto(ir_version=10, opset_import=[{"version": 18}])
    return head.SerializeToString() + field(7, graph)


def onnx_items(count):
    """Nearly all are inputs that a node leaves out. The graph, its output, the node, the node's
    output and attribute, and the three operator sets with ONNX's own are the others."""
    graph = onnx_graphs.model("() => (y) { y = Constant<value_int = 0>() }")
    graph.graph.node[0].input[:] = [""] * (count - 9)
    return graph.SerializeToString()


def tree_depth(depth):
    return classical_graphs.chain(depth).SerializeToString()


def onnx_skips(count):
    attributes = f"""mode = "TF", min_gram_length = 2, max_gram_length = 2, ngram_counts = [0, 0],
        ngram_indexes = [0], pool_int64s = [1, 2], max_skip_count = {count}"""
    text = f"(int64[40] x) => (y) {{ y = TfIdfVectorizer<{attributes}>(x) }}"
    return onnx_graphs.model(text).SerializeToString()


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("RX_MAX_RANK", of_rank),
        ("RX_MAX_NESTING", nested_tuples),
        ("RX_MAX_NESTING", nested_dimension),
        ("RX_MAX_TERMS", long_sum),
        ("RX_MAX_DIM_SIZE", large_dimension),
        ("RX_MAX_TYPE_SIZE", wide_tuple),
        ("RX_MAX_TRACKED_VALUES", known_values),
        ("RX_MAX_MAP_STEPS", map_of_calls),
        ("RX_MAX_WINDOW_VALUE", window_with_stride),
        ("RX_MAX_LAYOUT_FACTOR", layout_with_factor),
        ("RX_MAX_REGION_SAMPLES", regions_with_samples),
        ("RX_MAX_LOOP_NESTING", nested_loop_expression),
        ("RX_MAX_ASSUMPTIONS", assuming),
        ("RX_MAX_PATTERNS", shape_patterns),
        ("RX_MAX_ONNX_NESTING", nested_onnx_functions),
        ("RX_MAX_ONNX_NESTING", nested_onnx_graphs),
        ("RX_MAX_ONNX_ITEMS", onnx_items),
        ("RX_MAX_ONNX_SKIPS", onnx_skips),
        ("RX_MAX_TREE_DEPTH", tree_depth),
    ],
)
def test_checks(client, name, build):
    assert_boundary(name, lambda amount: client.post("/v1/infer", build(amount)))


def printing(size):
    """Each line has 1,024 bytes with its break, and the last has what is left."""
    lines, rest = divmod(size - 1, 1024)
    line = let("line", "print", {"string": "x" * 1023})
    block = {"params": ["i"], "body": [line], "return": {"tuple": [True]}}
    body = [{"let": "lines", "loop": block, "carried": [], "limit": lines}]
    body.append(let("last", "print", {"string": "x" * rest}))
    return {"module": {"functions": {"main": function({}, body, "last", pure=False)}}}


def watch_patterns(count):
    return run_of(module("float32[1]", [], "x")) | {"watch": ["*" * (i + 1) for i in range(count)]}


def with_ranks(count):
    return run_of(module("float32[1]", [], "x")) | {"ranks": count}


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("RX_MAX_PRINTED_BYTES", printing),
        ("RX_MAX_PATTERNS", watch_patterns),
        ("RX_MAX_RUN_RANKS", with_ranks),
    ],
)
def test_runs(client, name, build):
    assert_boundary(name, lambda amount: client.post("/v1/run", build(amount)))


def form(parts, boundary="b", header=""):
    """A module, and then a plain field as often as it takes."""
    named = [("module", "fn main() { return 1 }")] + [("trace", "0")] * (parts - 1)
    opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
    pieces = [f"{opening}{name}\r\n{header}\r\n{content}\r\n" for name, content in named]
    return "".join(pieces) + f"--{boundary}--\r\n"


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("RX_MAX_PARTS", form),
        ("RX_MAX_BOUNDARY_LENGTH", lambda length: form(1, boundary="b" * length)),
        ("RX_MAX_PART_HEADER_BYTES", lambda size: form(1, header="X:".ljust(size - 2) + "\r\n")),
    ],
)
def test_forms(client, name, build):
    assert_boundary(name, lambda amount: client.post("/v1/infer", build(amount)), 400)


def test_map_inputs(client):
    most = limit("RX_MAX_MAP_INPUTS")
    client.post("/v1/infer", map_of_inputs(most)).ok()
    error = client.post("/v1/infer", map_of_inputs(most + 1)).error(422)
    assert f"x0 to x{most - 1}" in error["message"]


def test_a_longer_constant_is_not_followed(client):
    def follows(count):
        constant = {"let": "c", "const": {"dtype": "int64", "data": list(range(count))}}
        main = client.post("/v1/infer", module("int8[]", [constant], "c")).ok()["functions"]["main"]
        return "values" in main["return"]

    most = limit("RX_MAX_TRACKED_VALUES")
    assert follows(most) and not follows(most + 1)


def test_json_depth(client):
    def error_at(depth):
        body = b'{"unknown":' * depth + b"0" + b"}" * depth
        return client.post("/v1/infer", body).error(400)

    assert error_at(limit("RX_MAX_JSON_DEPTH"))["code"] != "invalid-json"
    assert str(limit("RX_MAX_JSON_DEPTH")) in error_at(limit("RX_MAX_JSON_DEPTH") + 1)["message"]


def test_call_depth(client):
    def calls(depth):
        """The entry and its `depth` - 1 recursions, each but the last in a branch."""
        again = {"call": {"global": "main"}, "args": [{"op": "subtract", "args": ["x", 1]}]}
        more = {"op": "greater", "args": ["x", 1]}
        step = {"let": "y", "if": more, "then": {"return": again}, "else": {"return": "x"}}
        program = module("int64[]", [step], "y")
        program["functions"]["main"]["return_struct_info"] = "int64[]"
        return {"module": program, "inputs": {"x": depth}}

    most = limit("RX_MAX_CALL_DEPTH") // 2  # a call and its branch are a level each
    assert client.post("/v1/run", calls(most)).ok()["result"]["data"] == [1]
    error = client.post("/v1/run", calls(most + 1)).error(422, "limit-exceeded")
    assert str(limit("RX_MAX_CALL_DEPTH")) in error["message"]


def test_diagnostics(client):
    def reply_to(errors):
        body = [{"let": f"y{i}", "var": f"undefined{i}"} for i in range(errors)]
        return client.post("/v1/run", run_of(module("float32[1]", body, "x"))).json

    most = limit("RX_MAX_DIAGNOSTICS") + 1  # a last place is kept for an error
    assert "diagnostics_left_out" not in reply_to(most)
    past = reply_to(most + 1)
    assert (len(past["diagnostics"]), past["diagnostics_left_out"]) == (most, 1)


def test_errors_past_the_limit_take_little_memory(start_daemon):
    """Each of these adds an index to the path of its report."""
    client = start_daemon("--max-worker-bytes", "256M").client()
    body = [{"let": f"y{i}", "const": [[1, 2], [3]]} for i in range(30000)]
    reply = client.post("/v1/infer", module("float32[1]", body, "x"))
    assert {x["code"] for x in reply.json["diagnostics"]} == {"invalid-value"}
    assert len(reply.json["diagnostics"]) + reply.json["diagnostics_left_out"] == len(body)


def test_every_limit_is_tested():
    files = ["http/test_module_limits.py", "http/test_limits.py", "unit/test_prove.c"]
    files += ["deploy/large_limits.py", "unit/test_service_defaults.c"]
    tests = "".join((ROOT / "tests" / file).read_text() for file in files)
    assert DEFINITIONS.keys() - set(re.findall(r"RX_\w+", tests)) == set()


def test_nested_loops_that_each_widen_their_type(client):
    def nested(depth):
        opened = [f"r{i} = loop (i{i}, c{i} = x) limit 1 {{" for i in range(depth)]
        closed = [f"return (true, concat([c{i}, c{i}])) }}" for i in reversed(range(depth))]
        return "\n".join(["fn main(x: float32[1]) {", *opened, *closed, "return x }"])

    deepest = limit("RX_MAX_LOOP_BUILDS").bit_length() - 1  # each takes two rounds
    client.post("/v1/infer", nested(deepest)).ok()
    for depth in (deepest + 1, 40):
        error = client.post("/v1/infer", nested(depth)).error(422, "limit-exceeded")
        assert str(limit("RX_MAX_LOOP_BUILDS")) in error["message"]


def test_a_message_cuts_a_long_tuple_short(client):
    body = [{"let": "t", "tuple": ["x"] * 10000}, {"let": "y", "op": "exp", "args": ["t"]}]
    message = client.post("/v1/infer", module("float32[]", body, "y")).error(422)["message"]
    assert "float32[], ...)" in message and len(message) < 2000


def test_a_module_too_deep_to_print(client):
    """Each of the two is within its limit, and their JSON together is not."""
    deep = nested_tuples(120)["functions"]["main"]["body"]
    block = {"body": [{"let": "last", "tuple": ["t120"]}], "return": "x"}
    for i in range(120):
        branch = {"let": f"y{i}", "if": "x", "then": block, "else": {"return": "x"}}
        block = {"body": [branch], "return": f"y{i}"}
    program = module("bool[]", deep + block["body"], block["return"])
    reply = client.post("/v1/transform?passes=[]&format=text", program)
    assert reply.status == 422 and "cannot be printed" in reply.text
