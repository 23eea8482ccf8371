"""The examples of the manual work, in order, against a real daemon."""

import gzip
import json
import os
import re

import numpy as np
import onnx
import onnx_graphs
import pytest
from harness import ROOT
from shell import paste

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FAILURE = re.compile(r'^error\[|"ok": ?false', re.MULTILINE)


def examples(page):
    """Each `sh` block, with the lines of the `text` block after it, which its output must hold."""
    blocks = BLOCK.findall((ROOT / page).read_text())
    for (language, commands), (next_language, shown) in zip(blocks, [*blocks[1:], ("", "")]):
        needs_more_than_a_daemon = commands.startswith("make") or "huggingface.co" in commands
        if language == "sh" and not needs_more_than_a_daemon:
            yield commands, shown if next_language == "text" else ""


def write_readers_files(folder):
    """Stand-ins for the reader's own model, its inputs, and a module that TVM saved."""
    graph = "(int64[batch, seq] input_ids) => (hidden) { hidden = Gather(table, input_ids) }"
    encoder = onnx_graphs.model(graph, table=np.ones((512, 4), np.float32))
    onnx.save(
        encoder, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data"
    )
    np.save(folder / "ids.npy", np.array([[1, 2, 3]]))
    saved = gzip.decompress((ROOT / "tests/http/saved_by_tvm/0.27.json.gz").read_bytes())
    (folder / "model.json").write_text(json.dumps(json.loads(saved)["network"]))


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/debugging.md",
        "docs/tvmscript.md",
        "docs/states.md",
        "docs/quantization.md",
        "docs/distributed.md",
        "docs/transforms.md",
        "docs/http.md",
        "docs/onnx.md",
        "docs/relaxctl.md",
        "docs/tvm.md",
    ],
)
def test_shell_examples(start_daemon, relaxd, tmp_path, page):
    daemon = start_daemon()
    (tmp_path / "build").symlink_to(relaxd.parent)
    write_readers_files(tmp_path)
    variables = {"RELAXCTL_URL": daemon.url, "PATH": f"{relaxd.parent}:{os.environ['PATH']}"}
    found = list(examples(page))
    assert found
    for commands, shown in found:
        local = commands.replace("localhost:8080", f"127.0.0.1:{daemon.port}")
        printed = paste(local, tmp_path, **variables)
        assert bool(FAILURE.search(printed)) == bool(FAILURE.search(shown)), commands + printed
        assert all(line in printed for line in shown.splitlines()), commands + printed


def test_python_examples(start_daemon, monkeypatch):
    monkeypatch.setenv("RELAXD_URL", start_daemon().url)
    names = {}
    for language, code in BLOCK.findall((ROOT / "docs/python.md").read_text()):
        if language == "python":
            exec(code, names)
    names["test_shapes"]()
    names["client"].close()
