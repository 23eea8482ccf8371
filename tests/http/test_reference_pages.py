"""Keeps the two reference pages true. With UPDATE_DOCS set, it writes the one that is generated."""

import json
import os
import re

import pytest
from harness import ROOT

OPERATORS = ROOT / "docs/operators.md"
DIAGNOSTICS = (ROOT / "docs/diagnostics.md").read_text()

INTRODUCTION = """\
# Operators

<!-- Generated from the registry: UPDATE_DOCS=1 make http-tests ARGS="-k reference_page" -->

`GET /v1/ops` gives the same as JSON. Names, argument order and attributes are those of Apache
TVM's Relax, without the `relax.` prefix. An argument with `?` may be left out or null, and one
with `...` may repeat. An attribute without a default is required. For convolution and pooling,
one value of `strides`, `dilation` or `padding` stands for every axis, and `padding` lists all the
befores, then all the afters.

**P** marks a primitive, which legalization leaves, and **D** an operator that has a gradient.
"""


def describe_argument(argument):
    mark = "..." if argument.get("variadic") else "?" if argument.get("optional") else ""
    dtypes = f" of {', '.join(argument['dtypes'])}" if "dtypes" in argument else ""
    return f"`{argument['name']}{mark}` {argument['kind']}{dtypes}"


def describe_attribute(attribute):
    default = f"={json.dumps(attribute['default'])}" if "default" in attribute else ""
    choices = (
        f" ({', '.join(filter(None, attribute['choices']))})" if "choices" in attribute else ""
    )
    return f"`{attribute['name']}{default}`{choices}"


def describe_operator(op):
    marks = "P" * op["primitive"] + "D" * op["differentiable"]
    attributes = [*map(describe_attribute, op["attrs"]), *["`sinfo_args`"] * op["sinfo_args"]]
    cells = [
        f"`{op['name']}`" + (f" **{marks}**" if marks else ""),
        "; ".join(map(describe_argument, op["args"])),
        ", ".join(attributes),
        op["doc"] + ("" if op["pure"] else " Impure."),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def test_the_operator_page_is_current(client):
    groups = {}
    for op in client.get("/v1/ops").ok()["ops"]:
        groups.setdefault(op["name"].rpartition(".")[0], []).append(describe_operator(op))
    page = INTRODUCTION
    for group, rows in sorted(groups.items()):
        page += f"\n## {group or 'General'}\n\n| Operator | Arguments | Attributes | Meaning |\n"
        page += "|---|---|---|---|\n" + "\n".join(rows) + "\n"
    rows = "".join(line for line in page.splitlines(keepends=True) if line.startswith("| `"))
    for path, text in ((OPERATORS, page), (ROOT / "clients/python/operators.txt", rows)):
        if os.environ.get("UPDATE_DOCS"):
            path.write_text(text)
        assert path.read_text() == text


def test_every_code_is_on_the_page():
    lists = (ROOT / "core/base/codes.def").read_text() + (
        ROOT / "server/common/answer.h"
    ).read_text()
    codes = re.findall(r'(?:RX_CODE|FAILURE)\(\w+, "([\w-]+)"', lists)
    assert set(codes) <= set(re.findall(r"^\| `([\w-]+)` \|", DIAGNOSTICS, re.MULTILINE))


EXAMPLES = re.findall(r"^\| `([\w-]+)` \|.*\| `(/v1/\S+)` `(.*)` \|$", DIAGNOSTICS, re.MULTILINE)


@pytest.mark.parametrize(("code", "route", "body"), EXAMPLES, ids=[row[0] for row in EXAMPLES])
def test_the_example_of_a_code_gives_it(client, code, route, body):
    assert [d["code"] for d in client.post(route, body.encode()).json["diagnostics"]] == [code]


def test_the_page_shows_a_real_diagnostic(client):
    program, shown = re.findall(r"```\w*\n(.*?)```", DIAGNOSTICS, re.DOTALL)[:2]
    assert shown in client.post("/v1/infer?format=text", program).text
