"""Names and strings of a model stay text in a terminal, and in the log of a CI job."""

import json
import re

import numpy as np
import pytest
from cli import stand_in
from onnx_graphs import floats, model
from tensors import assert_close, call, let, module, run

NAMES = [
    "::error::a",
    " \u00a0\u3000::add-mask::b",
    "c\n  ::stop-commands::d",
    "e ##[error]f ##vso[task.setvariable]g",
    "h\x1b[2J\r\x85\x9b31m",
    "i\u202e\u2066\u200f\u061c\u2028",
    "##",
]
STEERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|^\\s*::|##[a-z]*\\[",
    re.MULTILINE,
)


def program(name):
    """The name is that of a parameter, a binding's start, an output, and is printed."""
    printed = call("print", {"string": "{}\n" + name}, {"string": name})
    body = [let(name + "y", "exp", name), {"let": "p", **printed}]
    result = {"tuple": [{"tuple": [name, name]}, name + "y"]}
    return module({name: "float32[2]"}, body, result, outputs=[name, "y"], pure=False)


def assert_harmless(text):
    assert text.strip() and not STEERS.search(text), text


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", ["text", "json"])
def test_replies(client, name, form):
    for route in ("infer?", "legalize?", "run?inputs=random&trace&", "run?inputs=random&profile&"):
        reply = client.post(f"/v1/{route}format={form}", program(name))
        assert reply.status == 200, reply.text
        assert_harmless(reply.text)
    missing = client.post(f"/v1/run?format={form}", program(name))
    assert missing.status == 422
    assert_harmless(missing.text)
    assert_harmless(client.post("/v1/infer?format=dot", program(name)).text)


@pytest.mark.parametrize("name", NAMES)
def test_names_survive_in_json_and_in_the_printed_program(client, name):
    graph = model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    graph.graph.input[0].name = graph.graph.node[0].input[0] = name
    content = graph.SerializeToString()
    assert client.post("/v1/infer", content).ok()["functions"]["main"]["params"][0]["name"] == name
    printed = client.post("/v1/infer?format=text", content).text
    assert_close(run(client, printed, {name: floats(1, 2)}), np.float32([-1, -2]))


@pytest.mark.parametrize("name", NAMES)
def test_relaxctl(relaxctl, name):
    path = relaxctl.write("m.json", program(name))
    for words in (["infer"], ["legalize"], ["run", "--random", "--trace"]):
        for form in ("text", "json"):
            assert_harmless(relaxctl(*words, path, "--format", form).stdout)
    assert_harmless(relaxctl("run", path, status=1).stderr)
    broken = json.dumps(module({}, [], name), ensure_ascii=False)
    for form in ("text", "json", "sarif", "junit"):
        ended = relaxctl("check", relaxctl.write("b.json", broken), "--format", form, status=1)
        assert_harmless(ended.stdout)


@pytest.mark.parametrize("status", [200, 422])
def test_relaxctl_does_not_rely_on_the_daemon(relaxctl, status):
    text = "\n".join(NAMES).encode() + b"\0\xff"
    with stand_in(lambda _: (status, {"Content-Type": "text/plain"}, text)) as (url, _):
        path = relaxctl.write("m.rx", "fn main() { return null }")
        ended = relaxctl("infer", path, "--url", url, status=int(status != 200))
    assert_harmless(ended.stdout + ended.stderr)
    assert "\\x3a:error::a\n" in ended.stdout + ended.stderr


def test_plain_punctuation_is_left_alone(relaxctl):
    name = "aten::add#1[0] é 日本"
    path = relaxctl.write("m.json", module({name: "int8[]"}, [], name, outputs=[name]))
    assert relaxctl("run", path, "--input", f"{name}=3").stdout.startswith(f"{name}: int8[] = 3")


def test_half_of_a_surrogate_pair_in_utf16(client):
    body = '\ufeff{"model": "\ud83d"}'.encode("utf-16-be", "surrogatepass")
    assert "surrogate pair at byte 24" in client.post("/v1/infer", body).error(400)["message"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_comment_hides_nothing_that_an_editor_shows_on_the_next_line(client, line_end):
    text = f"fn main(x: float32[n]) {{ # note{line_end} require(n > 5)\n return x }}"
    client.post("/v1/run", {"module": text, "inputs": [[1]]}).error(422, "assertion-failed")
