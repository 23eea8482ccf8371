"""Every example of the manual works.

A page's blocks are followed in order, against a real daemon. So a new block is run as it stands,
and one that cannot be fails here until `is_tested_apart` knows the test that takes it.
"""

import contextlib
import gzip
import json
import re
import subprocess

import numpy as np
import onnx
import onnx_graphs
import pytest
import yaml
from harness import ROOT, clean_environment, wait_until
from manual import FENCED, PAGES, Reader, example_with, examples

# By page and a phrase that one block has, the test that takes that block.
OWN_TESTS = {
    ("README.md", "huggingface.co"): "peers/manual_models.py::test_readme",
    ("docs/tutorial.md", "huggingface.co"): "peers/manual_models.py::test_tutorial",
    ("docs/tutorial.md", "AutoTokenizer"): "peers/manual_models.py::test_tutorial",
    ("docs/ci-checks.md", "torch.onnx.export"): "peers/manual_models.py::test_ci_checks",
    ("docs/inference-protocol.md", "tritonclient"): "peers/protocol_clients.py::test_the_manual",
    ("docs/tvm.md", "save_json"): "peers/tvm_scripts.py::test_the_manual",
    ("docs/export.md", "relaxctl export scorer"): "http/test_export.py::test_the_manual",
    ("docs/export.md", "scorer_open"): "http/test_export.py::test_the_manual",
    ("docs/ci-checks.md", "relaxd-project"): "http/test_manual.py::test_project_file",
    ("docs/ci-checks.md", "uses:"): "http/test_manual.py::test_github_step",
    ("docs/ci-checks.md", "extends:"): "http/test_manual.py::test_gitlab_job",
    ("docs/deployment.md", '"event":'): "http/test_manual.py::test_log_line",
    ("docs/architecture.md", "the runtime"): "http/test_manual.py::test_diagram",
}
PAGES_WITH_EXCERPTS = "docs/architecture.md", "docs/patterns.md"


def is_excerpt(example):
    return example.page in PAGES_WITH_EXCERPTS and example.language == "c"


def is_tested_apart(example):
    own_test = any(page == example.page and phrase in example.code for page, phrase in OWN_TESTS)
    # test_cli_check.py replays all transcripts of this page.
    transcript = (example.page, example.language) == ("docs/ci-checks.md", "console")
    only_make = all(re.match("make (?!-)", line) for line in example.code.splitlines())
    return own_test or transcript or only_make or is_excerpt(example)


def write_readers_files(folder):
    """Stand-ins for the reader's own model, its inputs, and a module that TVM saved."""
    graph = """(int64[batch, seq] input_ids) => (hidden) {
        words = Gather(table, input_ids)
        hidden = MatMul(words, w) }"""
    table, w = np.random.default_rng(0).normal(size=(2, 512, 512)).astype(np.float32)
    encoder = onnx_graphs.model(graph, table=table, w=w)
    onnx.save(
        encoder, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data"
    )
    np.save(folder / "ids.npy", np.array([[1, 2, 3]]))
    saved = gzip.decompress((ROOT / "tests/http/saved_by_tvm/0.27.json.gz").read_bytes())
    (folder / "model.json").write_text(json.dumps(json.loads(saved)["network"]))


def followed(page):
    return [example for example in examples(page) if not is_tested_apart(example)]


@pytest.mark.parametrize("page", [page for page in PAGES if followed(page)])
def test_examples(start_daemon, relaxd, sanitized, tmp_path, page):
    write_readers_files(tmp_path)
    if page == "docs/precision.md":  # Its commands send the model as one file.
        onnx.save(onnx.load(tmp_path / "model.onnx"), tmp_path / "model.onnx")
    with contextlib.closing(Reader(start_daemon, relaxd, tmp_path, sanitized)) as reader:
        for example in followed(page):
            reader.follow(example)


def test_each_block_that_is_set_apart_has_its_test():
    for (page, phrase), test in OWN_TESTS.items():
        file, name = test.split("::")
        assert example_with(page, phrase)
        assert f"\ndef {name}(" in (ROOT / "tests" / file).read_text()


def test_make_targets_exist():
    """Those in prose too. An export's own Makefile is not ours."""
    command = ["make", "--print-data-base", "--question", "--no-builtin-rules", "clean"]
    rules = subprocess.run(
        command, cwd=ROOT, env=clean_environment(), capture_output=True, text=True
    ).stdout
    targets = set(re.findall(r"^([a-z][\w-]*):", rules, re.MULTILINE))
    fuzzed = re.search(r"^FUZZ_TARGETS := (.*)", rules, re.MULTILINE)[1]
    targets |= {f"fuzz-{name}" for name in fuzzed.split()}
    for page in set(PAGES) - {"docs/export.md"}:
        text = (ROOT / page).read_text()
        in_prose = re.findall(r"`(?:sudo |\w+=\w+ )?make ([a-z][\w-]*)", text)
        code = "".join(example.code for example in examples(page))
        in_blocks = re.findall(r"^make ([a-z][\w-]*)", code, re.MULTILINE)
        assert {*in_prose, *in_blocks} <= targets, page


def test_excerpts_are_those_of_the_source():
    source = " ".join("".join(path.read_text() for path in ROOT.glob("core/**/*.c")).split())
    for page in PAGES_WITH_EXCERPTS:
        for example in filter(is_excerpt, examples(page)):
            for piece in example.code.split("\n\n"):
                assert " ".join(piece.split()) in source, example


def test_diagram():
    diagram = example_with("docs/architecture.md", "the runtime").code
    folders = {"formats", "ops", "passes", "compile", "export", "kernels"}
    assert folders <= set(re.findall(r"\w+", diagram)) & {x.name for x in ROOT.glob("core/*")}


def test_log_line(start_daemon):
    shown = json.loads(example_with("docs/deployment.md", '"event":').code)
    daemon = start_daemon()
    daemon.client().request(shown["method"], shown["path"]).ok()
    (line,) = wait_until(lambda: [x for x in daemon.log() if x["event"] == "request"])
    assert list(line) == list(shown)


def test_project_file(relaxctl):
    encoder = onnx_graphs.model("(float[batch, seq] x) => (y) { y = Relu(x) }")
    path = relaxctl.write("models/encoder.onnx", encoder)
    (relaxctl.folder / "interfaces").mkdir()
    assumptions = "--assume", "batch <= 64", "--assume", "seq <= 512"
    relaxctl("check", path, *assumptions, "--save", "interfaces/encoder.json")
    relaxctl.write("relaxctl.json", example_with("docs/ci-checks.md", "relaxd-project").code)
    assert {"batch <= 64", "seq <= 512"} <= set(relaxctl.check()["interface"]["assumed"])


def test_github_step():
    (step,) = yaml.safe_load(example_with("docs/ci-checks.md", "uses:").code)
    action = ROOT / step["uses"].removeprefix("./relaxd/") / "action.yml"
    assert step["with"].keys() <= yaml.safe_load(action.read_text())["inputs"].keys()


def test_gitlab_job():
    pipeline = yaml.safe_load(example_with("docs/ci-checks.md", "extends:").code)
    included = (ROOT / "deploy/ci" / pipeline["include"][0]["local"]).read_text()
    job = pipeline["shapes"]
    assert job["extends"] in yaml.safe_load(included)
    assert all(f"${name}" in included for name in job["variables"])


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    path = ROOT / page
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", path.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)
