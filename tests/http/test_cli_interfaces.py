"""`relaxctl check --save` and `--against`, and `relaxctl diff`."""

import json

import onnx_graphs
import pytest
from cli import codes, limited


def program(params, body="return x"):
    return f"fn main({params}) {{ {body} }}"


def vector(body, symbol="n"):
    return program(f"x: float32[{symbol}]", f"{body}; return x")


PAIR = "x: float32[n], y: float32[m]"
TWINS = "x: float32[n], y: float32[n]"
UNIQUE = "u = unique(x); v = concat((u, u)); return (u, v)"
ANY_RANK = '{"kind": "tensor", "dtype": "float32"}'

COMPATIBLE = {
    "renamed": (limited(8), limited(8, "batch")),
    "swapped names": (
        program(PAIR, "require(n <= m); return x"),
        program("x: float32[m], y: float32[n]", "require(m <= n); return x"),
    ),
    "weaker": (limited(8), limited(9)),
    "no requirement": (limited(8), program("x: float32[n]")),
    "reworded": (
        vector("require(n % 6 == 0)"),
        vector("require(k % 2 == 0); require(k % 3 == 0)", "k"),
    ),
    "wider axis": (program("x: float32[4]"), limited(8)),
    "untied": (program(TWINS), program(PAIR)),
    "tie as a requirement": (program(TWINS), program(PAIR, "require(n == m); return y")),
    "derived axis": (
        program("x: float32[n + 1], y: float32[n]"),
        program("x: float32[k], y: float32[k - 1]"),
    ),
    "any rank": (program(TWINS), program(f"x: float32[n], y: {ANY_RANK}")),
    "run-time sizes": (
        program("x: float32[n]", UNIQUE),
        program("x: float32[k]", "w = unique(x); " + UNIQUE),
    ),
    "better known": (program("x: float32[n]", "u = unique(x); return u"), program("x: float32[n]")),
    "prim": (
        program("x: prim[int64]", "require(x <= 4); return shape[x]"),
        program("x: prim[int64]", "require(x <= 5); return shape[x]"),
    ),
}

BREAKING = {
    "stronger": (limited(8), limited(7, "k"), "now requires `k <= 7`, which fails for n = 8"),
    "divisible": (vector("require(n % 2 == 0)"), vector("require(n % 4 == 0)"), "for n = 2"),
    "fixed axis": (program("x: float32[n]"), program("x: float32[1]"), "fails for n = 2"),
    "too small": (program("x: float32[9]"), limited(8), "`n <= 8`, which does not hold"),
    "tied": (program(PAIR), program(TWINS), "the input `y` was float32[m], and is now float32[n]"),
    "dtype": (program(PAIR), program("x: float32[n], y: int32[m]"), "is now int32[m]"),
    "rank": (program(f"x: float32[n], y: {ANY_RANK}"), program(PAIR), "was float32[...]"),
    "input gone": (program(PAIR), program("x: float32[n]"), "the input `y` is gone"),
    "input added": (program("x: float32[n]"), program(PAIR), "the input `y` is new"),
    "moved": (program(PAIR), program("y: float32[m], x: float32[n]"), "from position 0 to 1"),
    "other result": (program(PAIR), program(PAIR, "return y"), "the output `result` was"),
    "same text, other meaning": (
        program(PAIR),
        program("x: float32[m], y: float32[n]", "return y"),
        "`n == m`",
    ),
    "less known": (
        program("x: float32[n]"),
        program("x: float32[n]", "u = unique(x); return u"),
        "output",
    ),
    "tuple": (program(PAIR, "return (x, y)"), program(PAIR, "return (x, y, y)"), "output"),
}


def against(relaxctl, old, new, status):
    relaxctl("check", relaxctl.write("old", old), "--save", "saved.json")
    relaxctl("check", "old", "--against", "saved.json", "--local")
    return relaxctl.check(relaxctl.write("new", new), "--against", "saved.json", status=status)


@pytest.mark.parametrize("case", COMPATIBLE)
def test_changes_that_break_nothing(relaxctl, case):
    assert against(relaxctl, *COMPATIBLE[case], status=0)["status"] == "passed"


@pytest.mark.parametrize("case", BREAKING)
def test_changes_that_break_callers(relaxctl, case):
    old, new, reason = BREAKING[case]
    entry = against(relaxctl, old, new, status=1)
    breaks = [x["message"] for x in entry["diagnostics"] if x["code"] == "interface-broken"]
    assert entry["status"] == "failed" and reason in breaks[0]


def test_assumptions_are_part_of_the_interface(relaxctl):
    relaxctl("check", relaxctl.write("a", limited(8)), "--assume", "0 <= n <= 4", "--save", "i")
    check = "check", relaxctl.write("b", limited(4)), "--against", "i"
    relaxctl(*check, "--assume", "0 <= n <= 4")
    assert "fails for n = 4" in relaxctl(*check, "--assume", "0 <= n <= 3", status=1).stdout
    narrower = relaxctl(*check, "--assume", "n <= 4", status=1)
    assert "assumes `n >= 1`, which fails for n = 0" in narrower.stdout
    assert "assumed: 0 <= n <= 4" in relaxctl(*check).stdout


def test_named_outputs(relaxctl):
    def graph(*names):
        outputs = ", ".join(f"float[n] {name}" for name in names)
        return onnx_graphs.model(f"(float[n] x) => ({outputs}) {{ a = Abs(x) b = Neg(x) }}")

    assert codes(against(relaxctl, graph("a"), graph("a", "b"), status=0)) == []
    entry = against(relaxctl, graph("a", "b"), graph("b"), status=1)
    assert [x["message"] for x in entry["diagnostics"]] == ["the output `a` is gone"]


def test_only_a_check_that_passes_is_saved(relaxctl):
    relaxctl("check", relaxctl.write("a", limited(8)), "--save", "i")
    before = (relaxctl.folder / "i").read_text()
    relaxctl("check", relaxctl.write("b", limited(7)), "--against", "i", "--save", "i", status=1)
    relaxctl("check", "b", "--strict", "--save", "i", status=1)
    assert (relaxctl.folder / "i").read_text() == before


FIRST_VERSION = {
    "format": "relaxd-interface",
    "version": 1,
    "inputs": [
        {"name": "x", "struct_info": {"kind": "tensor", "dtype": "float32", "shape": ["n"]}}
    ],
    "outputs": [{"name": "result", "struct_info": {"kind": "tensor", "shape": ["n"]}}],
    "assumed": ["n >= 1"],
    "requires": ["n <= 8"],
}


@pytest.mark.parametrize(
    "change, status, words",
    [
        ({}, 0, "passed"),
        ({"version": 2}, 2, "has version 2"),
        ({"format": 1}, 2, "not an interface"),
        ({"inputs": [3]}, 2, "damaged"),
        ({"requires": None}, 2, "damaged"),
        ({"requires": ["n <="]}, 2, "not-compared"),
        ({"requires": ["n < 0"]}, 2, "not-compared"),
    ],
)
def test_the_saved_format(relaxctl, change, status, words):
    saved = relaxctl.write("i", FIRST_VERSION | change)
    ended = relaxctl("check", relaxctl.write("a", limited(8)), "--against", saved, status=status)
    assert words in ended.stdout + ended.stderr


def test_diff(relaxctl):
    old = relaxctl.write("old", limited(8))
    new = relaxctl.write("new", program("x: float32[k]", "require(k <= 9); y = exp(x); return y"))
    report = relaxctl.json("diff", old, new)
    assert report["ok"] and report["changes"][:4] == [
        {"section": "symbols", "old": "n", "new": "k"},
        {"section": "requires", "old": "n <= 8"},
        {"section": "requires", "new": "k <= 9"},
        {"section": "cost", "name": "flops", "old": "0", "new": "k"},
    ]
    text = relaxctl("diff", new, old, status=1).stdout
    assert "requires\n  - k <= 9\n  + n <= 8\n" in text and "fails for k = 9" in text
    text = relaxctl("diff", old, relaxctl.write("c", program(PAIR)), status=1).stdout
    assert "inputs\n  + y: float32[m]\n" in text

    relaxctl("check", old, "--save", "i")
    assert json.loads((relaxctl.folder / "i").read_text())["version"] == 1
    assert relaxctl("diff", "i", old).stdout.startswith("no difference")
    assert "unknown-variable" in relaxctl("diff", old, "-", input=program(""), status=1).stderr
    relaxctl("diff", old, "missing", status=2)
