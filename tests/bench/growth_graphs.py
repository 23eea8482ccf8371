"""Requests whose size is one number, in the shapes of graph that tempt a quadratic algorithm."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
from onnx.helper import make_tensor_value_info
from onnx_graphs import model
from tensors import call, function, let, module

# ---- Printed programs ----


def listed(pattern, count, separator=", "):
    """`{i}` in the pattern is the item's number, and `{j}` the next one."""
    return separator.join(pattern.format(i=i, j=i + 1) for i in range(count))


def lines(pattern, count):
    return listed(pattern, count, "\n")


def chain_of(pattern, count, before=""):
    body = lines(pattern, count)
    return f"{before}\nfn main(v0: float32[n, 4], c: bool[]) {{ {body} return sum(v{count}) }}"


def fan(n):
    body = lines("v{i} = add(x, {i})", n)
    return f"fn main(x: float32[n, 4]) {{ {body} return sum(concat(({listed('v{i}', n)}))) }}"


def inputs_of(pattern, n):
    body = lines("v{j} = add(v{i}, sum(x{i}))", n)
    return f"fn main(v0: float32[], {listed(pattern, n)}) {{ {body} return v{n} }}"


def outputs(n):
    body = lines("v{i} = add(x, {i})", n)
    return f"fn main(x: float32[n, 4]) {{ {body} return ({listed('v{i}', n)}) }}"


def fields(n):
    body = lines("v{j} = add(v{i}, sum(t[{i}]))", n)
    return f"""fn main(x: float32[{n}, 4], v0: float32[]) {{
        t = split(x, indices_or_sections={n}) {body} return v{n} }}"""


def fan_of_symbols(n):
    params = listed("x{i}: float32[s{i}]", n)
    return f"fn main({params}) {{ return sum(stack(({listed('sum(x{i})', n)}))) }}"


def branch_on_inputs(n):
    params, values = listed("x{i}: float32[s{i}]", n), listed("x{i}", n)
    return f"""fn main(c: bool[], {params}) {{
        t = if c {{ return ({listed("sin(x{i})", n)}) }} else {{ return ({values}) }}
        return sum(t[0]) }}"""


def carried_values(n):
    return f"""fn main(x: float32[n]) {{
        t = loop (i, {listed("a{i} = x", n)}) limit 2 {{ return (true, {listed("sin(a{i})", n)}) }}
        return sum(t[0]) }}"""


def functions(n):
    callees = lines("fn f{i}(x: float32[m, 4]) {{ return sin(x) }}", n)
    return chain_of("v{j} = @f{i}(v{i})", n, callees)


def branching_functions(n):
    branching = "fn f{i}(x: float32[m, 4], c: bool[]) {{ return if c {{ return sin(x) }} else "
    return chain_of("v{j} = @f{i}(v{i}, c)", n, lines(branching + "{{ return x }} }}", n))


def convolutions(n):
    body = lines("v{j} = nn.relu(nn.conv2d(v{i}, w))", n)
    return f"""fn main(v0: float32[n, 2, 3, 3], w: float32[2, 2, 1, 1]) {{
        {body} return sum(v{n}) }}"""


def sharded(n):
    body = lines("v{j} = matmul(sin(v{i}), w)", n)
    return f"""fn main(x: float32[8, 4], w: float32[4, 4]) {{
        v0 = dist.annotate_sharding(x, device_mesh=[2], placement="S[0]")
        {body} return sum(v{n}) }}"""


PROGRAMS = {
    "chain": lambda n: chain_of("v{j} = sin(v{i})", n),
    "views": lambda n: chain_of("v{j} = reshape(permute_dims(v{i}), [n, 4])", n),
    "aliases": lambda n: chain_of("v{j} = v{i}", n),
    "constants": lambda n: chain_of("v{j} = add(v{i}, sin(const(float32[], [{i}])))", n),
    "fan": fan,
    "fan of symbols": fan_of_symbols,
    "residuals": lambda n: chain_of("v{j} = add(sin(v{i}), v0)", n),
    "growing": lambda n: chain_of("v{j} = concat((v{i}, sum(v0, axis=0, keepdims=true)))", n // 4),
    "slices": lambda n: chain_of("v{j} = strided_slice(v{i}, [0], [0], [{j}00000])", n),
    "unknown sizes": lambda n: chain_of("v{j} = unique(v{i})", n),
    "calls": lambda n: chain_of("v{j} = @f(v{i})", n, "fn f(x: float32[m, 4]) { return sin(x) }"),
    "branch on inputs": branch_on_inputs,
    "carried values": carried_values,
    "inputs": lambda n: inputs_of("x{i}: float32[n]", n),
    "symbols": lambda n: inputs_of("x{i}: float32[s{i}]", n),
    "casts": lambda n: chain_of("v{j}: float32[s{i}, 4] = match_cast(sin(v{i}))", n),
    "requirements": lambda n: chain_of("require(n <= 100 + {i}) v{j} = sin(v{i})", n),
    "outputs": outputs,
    "fields": fields,
    "functions": functions,
    "branching functions": branching_functions,
    "branches": lambda n: chain_of("v{j} = if c {{ return sin(v{i}) }} else {{ return v{i} }}", n),
    "loops": lambda n: chain_of(
        "l{i} = loop (i{i}, a{i} = v{i}) limit 2 {{ return (true, sin(a{i})) }} v{j} = l{i}[0]", n
    ),
    "convolutions": convolutions,
    "sharded": sharded,
}

# ---- ONNX ----


def onnx_chain(pattern, n, after="", **initializers):
    text = f"(float[n, 4] v0, bool c) => (float[n, 4] v{n}) {{ {lines(pattern, n)} }} {after}"
    return model(text, **initializers)


def onnx_backwards(n):
    graph = onnx_chain("v{j} = Sin(v{i})", n)
    graph.graph.node.reverse()
    return graph


def onnx_functions(n):
    header = '<domain: "local", opset_import: ["": 18]>'
    callees = lines(header + " f{i} (x) => (y) {{ y = Sin(x) }}", n)
    return onnx_chain("v{j} = local.f{i}(v{i})", n, callees)


def onnx_ends(n):
    inputs, results = listed("float[s{i}] x{i}", n), listed("float[s{i}] y{i}", n)
    return model(f"({inputs}) => ({results}) {{ {lines('y{i} = Sin(x{i})', n)} }}")


def unrolled_appends(n):
    body = lines("y{i} = Sin(x) s{j} = SequenceInsert(s{i}, y{i})", n)
    return model(f"""(float[n, 4] x) => (float[?, 4] y) {{
        s0 = SequenceEmpty() {body} y = ConcatFromSequence<axis = 0>(s{n}) }}""")


def sequence_steps(pattern, n):
    places = {f"k{i}": np.int64(i) for i in range(n)}
    text = f"(float[{n}] x) => (seq(float) s0) {{ s0 = SplitToSequence(x) {lines(pattern, n)} }}"
    return model(text, **places)


def summed(n):
    body = f"{lines('p{i} = Sin(x)', n)} y = Sum({listed('p{i}', n)})"
    return model(f"(float[n] x) => (float[n] y) {{ {body} }}")


def annotated(n):
    graph = onnx_chain("v{j} = Sin(v{i})", n)
    for i in range(1, n):
        graph.graph.value_info.append(make_tensor_value_info(f"v{i}", 1, [f"d{i}", 4]))
    return graph


def looped(step, n, start="SequenceEmpty()"):
    return model(
        f"""(float[n, 4] x) => (float[?, 4] y) {{
        first = {start}
        all = Loop(count, , first) <body = step (int64 i, bool c, seq(float) s)
            => (bool d, seq(float) t) {{ d = Identity(c) {step} }}>
        y = ConcatFromSequence<axis = 0>(all) }}""",
        count=np.int64(n),
    )


def scatters(n):
    rows = {f"i{i}": np.int64([[i]]) for i in range(n)}
    body = lines("v{j} = ScatterND(v{i}, i{i}, row)", n)
    text = f"(float[{n}, 64] v0, float[1, 64] row) => (float[{n}, 64] v{n}) {{ {body} }}"
    return model(text, **rows)


def constant_scatters(n):
    """As exporters write a tensor that is filled row by row."""
    graph = scatters(n)
    del graph.graph.input[:]
    filled = model("() => () {}", v0=np.zeros((n, 64), "f"), row=np.ones((1, 64), "f"))
    graph.graph.initializer.extend(filled.graph.initializer)
    return graph


def quantized(n):
    step = """q{i}, s{i}, z{i} = DynamicQuantizeLinear(v{i})  p{i} = MatMulInteger(q{i}, w, z{i})
        f{i} = Cast<to = 1>(p{i})  v{j} = Mul(f{i}, s{i})"""
    return onnx_chain(step, n // 4, w=np.eye(4, dtype=np.int8))


BRANCH = """v{j} = If(c) <then_branch = a () => (float[n, 4] t{i}) {{ t{i} = Sin(v{i}) }},
    else_branch = b () => (float[n, 4] e{i}) {{ e{i} = Cos(v{i}) }}>"""

GRAPHS = {
    "chain": lambda n: onnx_chain("v{j} = Sin(v{i})", n),
    "unsorted": onnx_backwards,
    "initializers": lambda n: onnx_chain(
        "v{j} = Add(v{i}, w{i})", n, **{f"w{i}": np.ones(4, "f") for i in range(n)}
    ),
    "shapes": lambda n: onnx_chain("s{i} = Shape(v{i}) v{j} = Reshape(v{i}, s{i})", n),
    "inputs and outputs": onnx_ends,
    "functions": onnx_functions,
    "branches": lambda n: onnx_chain(BRANCH, n),
    "unrolled appends": unrolled_appends,
    "appends in a loop": lambda n: looped("e = Sin(x) t = SequenceInsert(s, e)", n),
    "reads in a loop": lambda n: looped(
        "l = SequenceLength(s) e = SequenceAt(s, i) f = Sin(e) t = SequenceInsert(s, f, l)",
        n,
        "SequenceConstruct(x)",
    ),
    "unrolled reads": lambda n: sequence_steps("y{i} = SequenceAt(s0, k{i})", n),
    "unrolled erasures": lambda n: sequence_steps("s{j} = SequenceErase(s{i})", n),
    "split and joined": lambda n: model(
        f"""(float[{n}] x) => (float[{n}] y) {{ {listed("p{i}", n)} = Split<num_outputs = {n}>(x)
        y = Concat<axis = 0>({listed("p{i}", n)}) }}"""
    ),
    "summed": summed,
    "annotated": annotated,
    "scatters": scatters,
    "constant scatters": constant_scatters,
    "quantized": quantized,
}

# ---- The other readers ----


def json_chain(n):
    body = [let(f"v{i + 1}", "sin", f"v{i}") for i in range(n)]
    return module({"v0": "float32[n]"}, body, f"v{n}")


def json_mistakes(n):
    """On one line, and each name near to many others."""
    body = [let(f"v{i + 1}", "add", "v0", f"w{i}" if i % 2 else "v0") for i in range(n)]
    return module({"v0": "float32[n]"}, body, "v0")


def loop_statements(n):
    body = [{"let": "t0", "value": "a[0]"}]
    for i in range(n):
        body.append({"let": f"t{i + 1}", "value": f"t{i} + 1.0"})
        body.append({"for": f"i{i}", "to": "m", "body": [{"set": "out[0]", "value": f"t{i}"}]})
    params = [{"name": name, "struct_info": "float32[m]"} for name in ("a", "out")]
    result = call("call_tir", {"global": "kernel"}, ["x"]) | {"sinfo_args": ["float32[n]"]}
    main = function({"x": "float32[n]"}, [], result)
    kernel = {"kind": "loops", "params": params, "body": body}
    return {"functions": {"main": main, "kernel": kernel}}


def tvm_chain(n):
    """A saved document, with one of its bindings repeated under new variables of one name."""
    path = Path(__file__).parents[1] / "http/saved_by_tvm/0.27.json.gz"
    document = json.loads(gzip.decompress(path.read_bytes()))["network"]
    nodes = document["nodes"]
    block = next(x for x in nodes if x["type"].endswith("Block") and "bindings" in x["data"])
    bindings = nodes[block["data"]["bindings"]]["data"]
    first, added = nodes[bindings[0]], []
    # A node refers only to earlier ones, so the new ones go before the list of bindings.
    place = block["data"]["bindings"]
    for i in range(n):
        added.append(nodes[first["data"]["var"]])
        added.append(first | {"data": first["data"] | {"var": place + 2 * i}})
    moved = [shifted(node, place, len(added)) for node in nodes[place:]]
    moved[0]["data"] += range(place + 1, place + len(added), 2)
    root = document["root_index"] + len(added)
    return document | {"nodes": nodes[:place] + added + moved, "root_index": root}


def shifted(node, start, distance):
    def moved(value):
        return value + distance if type(value) is int and value >= start else value

    data = node.get("data")
    if isinstance(data, dict):
        return node | {"data": {key: moved(value) for key, value in data.items()}}
    return node | {"data": list(map(moved, data))} if isinstance(data, list) else node


def multipart(parts):
    head = '--cut\r\nContent-Disposition: form-data; name="{}"; filename="f"\r\n\r\n'
    pieces = [head.format(name).encode() + content + b"\r\n" for name, content in parts.items()]
    return b"".join(pieces) + b"--cut--\r\n"


def safetensors(n):
    entry = {"dtype": "F32", "shape": [1]}
    header = {f"x{i}": entry | {"data_offsets": [4 * i, 4 * i + 4]} for i in range(n)}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(4 * n)


def with_parts(n, parts):
    return multipart({"module": inputs_of("x{i}: float32[n]", n).encode(), "v0": b"0"} | parts)


# Each has its route.
DOCUMENTS = {
    "JSON chain": ("infer", json_chain),
    "JSON mistakes": ("infer", json_mistakes),
    "loop statements": ("run?inputs=random", loop_statements),
    "TVM chain": ("infer", tvm_chain),
    "multipart inputs": ("run", lambda n: with_parts(n, {f"x{i}": b"[1]" for i in range(n)})),
    "safetensors inputs": ("run", lambda n: with_parts(n, {"all": safetensors(n)})),
    "safetensors weights": ("run", lambda n: with_parts(n, {"weights": safetensors(n)})),
}
