"""What PyTorch's exporters record in a file: lines of Python, modules, and ranges of sizes."""

import json

import numpy as np
import pytest
from onnx_graphs import model, post_infer, post_run
from test_requirements import check

TRACE = """File "/home/ci/work/nets/encoder.py", line 9, in forward
    return self.embed(x)
  File "/home/ci/work/nets/embed.py", line 2, in forward
    places = self.table(positions)
             ^^^^^^^^^^^^^^^^^^^^^
  File "/opt/venv/lib/python3.12/site-packages/torch/nn/modules/sparse.py", line 192, in forward
    return F.embedding(
  File "<eval_with_key>.3", line 5, in forward
    return embedding"""
EMBED_PY = "def forward(self, positions):\n    places = self.table(positions)\n"
RANGES = "pkg.torch.export.ExportedProgram.range_constraints"


def positions(ranges=None, inputs="float[batch, seq] x", **metadata):
    """Needs `seq <= 16`, at the node `lookup`."""
    graph = model(
        f"""({inputs}) => (y) {{
          length = Shape<start = 1>(x)
          count = Squeeze(length)
          indices = Range(zero, count, one)
          [lookup] places = Gather(table, indices)
          [sum] y = Add(x, places) }}""",
        zero=np.int64(0),
        one=np.int64(1),
        table=np.ones(16, np.float32),
    )
    for key, value in metadata.items():
        graph.graph.node[3].metadata_props.add(key=f"pkg.torch.onnx.{key}", value=value)
    if ranges:
        graph.graph.metadata_props.add(key=RANGES, value=ranges)
    return graph


def only_diagnostic(client, graph):
    (diagnostic,) = post_infer(client, graph).json["diagnostics"]
    return diagnostic


def test_the_source_is_the_innermost_frame_outside_torch(client):
    graph = positions(stack_trace=TRACE, name_scopes="['', 'embed', 'embed.table', 'lookup']")
    diagnostic = only_diagnostic(client, graph)
    text = "places = self.table(positions)"
    assert diagnostic["source"] == {"file": "/home/ci/work/nets/embed.py", "line": 2, "text": text}
    assert diagnostic["module"] == "embed.table"
    printed = post_infer(client, graph, format="text").text
    assert "--> /home/ci/work/nets/embed.py:2 " in printed and f"| {text}" in printed
    failed = post_run(client, graph, {"x": np.ones((1, 17), np.float32)})
    assert failed.json["diagnostics"][0]["source"] == diagnostic["source"]


def test_the_older_exporter_has_lines_and_modules_too(client):
    graph = positions()
    graph.graph.node[3].name = "/stem/stem.0/table/Gather"
    graph.graph.node[3].doc_string = (
        "C:\\venv\\Lib\\site-packages\\torch\\nn\\functional.py(2551): embedding\n"
        "C:\\torch\\net.py(31): forward\nC:\\torch\\export.py(4): <module>\n"
    )
    diagnostic = only_diagnostic(client, graph)
    assert diagnostic["source"] == {"file": "C:/torch/net.py", "line": 31}
    assert diagnostic["module"] == "stem.0.table"


@pytest.mark.parametrize("text", ["", 'File "', 'File "a.py", line -3', "['", "x.py(", "{s0: VR["])
def test_damaged_metadata_is_passed_over(client, text):
    diagnostic = only_diagnostic(client, positions(text, stack_trace=text, name_scopes=text))
    assert diagnostic["code"] == "requirement-refuted" and "source" not in diagnostic


def test_reports_point_into_the_repository(relaxctl):
    relaxctl.write("net.onnx", positions(stack_trace=TRACE))
    relaxctl.write("nets/embed.py", EMBED_PY)
    assert "--> nets/embed.py:2 in `places`" in relaxctl("check", "net.onnx").stdout
    annotation = relaxctl("check", "net.onnx", "--format", "github").stdout
    assert annotation.startswith(
        "::warning file=nets/embed.py,line=2,title=requirement-refuted::net"
    )
    sarif = json.loads(relaxctl("check", "net.onnx", "--format", "sarif").stdout)
    assert sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "nets/embed.py"},
        "region": {"startLine": 2},
    }


def test_another_file_of_the_same_name_is_not_blamed(relaxctl):
    relaxctl.write("net.onnx", positions(stack_trace=TRACE))
    relaxctl.write("embed.py", "import this\nimport that\n")
    assert "--> /home/ci/work/nets/embed.py:2" in relaxctl("check", "net.onnx").stdout


@pytest.mark.parametrize("option", ["profile", "trace"])
def test_times_are_summed_by_module(client, option):
    graph = model("""(float[64, 64] x) => (y) {
      ["/layers.0/dense/MatMul"] a = MatMul(x, x)
      ["/layers.0/Softmax"] b = Softmax(a)
      ["/layers.1/MatMul"] y = MatMul(b, b) }""")
    inputs = {"x": np.ones((64, 64), np.float32)}
    reply = post_run(client, graph, inputs, by_module=True, **{option: True}).ok()
    micros = {row["module"]: row["micros"] for row in reply["modules"]}
    assert list(micros) == ["", "layers", "layers.0", "layers.0.dense", "layers.1"]
    assert micros["layers"] == pytest.approx(micros["layers.0"] + micros["layers.1"])
    assert micros["layers.0"] > micros["layers.0.dense"] > 0
    bindings = post_infer(client, graph, by_module=True).ok()["functions"]["main"]["bindings"]
    assert [b["module"] for b in bindings] == ["layers.0.dense", "layers.0", "layers.1"]


@pytest.mark.parametrize(
    ("inputs", "ranges", "assumed"),
    [
        ("float[batch, seq] x", "{s7: VR[2, int_oo], s2: VR[4, 16]}", ["seq >= 4", "seq <= 16"]),
        ("float[s7, s2] x", "{s2: VR[0, 16], s7: VR[1, 8], u0: VR[0, 3]}", ["s7 <= 8", "s2 <= 16"]),
        ("float[batch, seq] x", "{s2: VR[0, 16]}", []),
        # Either of the last two records may be that of `total`.
        (
            "float[batch, seq] x, float[batch, total] mask",
            "{s1: VR[0, 8], s2: VR[0, 16], s3: VR[0, 8], s4: VR[0, 4]}",
            ["batch <= 8", "seq <= 16", "total <= 8"],
        ),
    ],
)
def test_recorded_ranges_are_assumed(client, inputs, ranges, assumed):
    reply = post_infer(client, positions(ranges, inputs), strict=True)
    assert reply.json.get("assumed_from_file", []) == assumed
    assert set(assumed) <= set(reply.json["assumed"]) and reply.json["ok"] == bool(assumed)


def test_the_request_outranks_a_recorded_range(client):
    graph = positions("{s7: VR[0, 2], s2: VR[0, 16]}")
    assert post_infer(client, graph, assume=["seq <= 32"]).status == 422
    assert post_infer(client, graph, assume=["seq % 4 == 0"], strict=True).status == 200
    assert post_infer(client, graph, file_ranges=False, strict=True).status == 422
    assert post_run(client, graph, {"x": np.ones((3, 16), np.float32)}).status == 200


def test_an_interface_that_was_saved_without_ranges_is_not_broken_by_them(relaxctl):
    relaxctl("check", relaxctl.write("old.onnx", positions()), "--save", "saved.json")
    relaxctl.write("new.onnx", positions("{s7: VR[0, 2], s2: VR[0, 16]}"))
    relaxctl("check", "new.onnx", "--against", "saved.json")
    relaxctl("diff", "saved.json", "new.onnx")


def test_a_module_declares_ranges_and_keeps_them(client):
    function = {
        "params": [{"name": "x", "struct_info": "float32[n]"}],
        "ranges": {"n": [None, 8]},
        "body": [{"require": "n <= 8"}],
        "return": "x",
    }
    module = {"functions": {"main": function}}
    assert check(client, module, strict=True).ok()["assumed_from_file"] == ["n <= 8"]
    legalized = client.post("/v1/legalize", {"module": module}).ok()["module"]
    assert legalized["functions"]["main"]["ranges"] == {"n": [0, 8]}
    function["ranges"] = {"n": [9, 8]}
    assert check(client, module).status in (400, 422)
