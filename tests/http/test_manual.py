"""The examples of the manual work, in order, against a real daemon."""

import re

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


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/debugging.md",
        "docs/tvmscript.md",
        "docs/states.md",
        "docs/quantization.md",
    ],
)
def test_shell_examples(start_daemon, relaxd, tmp_path, page):
    daemon = start_daemon()
    (tmp_path / "build").symlink_to(relaxd.parent)
    found = list(examples(page))
    assert found
    for commands, shown in found:
        local = commands.replace("localhost:8080", f"127.0.0.1:{daemon.port}")
        printed = paste(local, tmp_path, RELAXCTL_URL=daemon.url)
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
