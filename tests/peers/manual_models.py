"""The manual's examples that download a model or need PyTorch."""

import contextlib

import pytest
import shell
from manual import Reader, example_with


@pytest.fixture
def reader(start_daemon, relaxd, tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "PATIENCE", 900)
    with contextlib.closing(Reader(start_daemon, relaxd, tmp_path)) as opened:
        yield opened


def test_readme(reader):
    reader.follow(example_with("README.md", "huggingface.co"))


def test_tutorial(reader):
    reader.follow(example_with("docs/tutorial.md", "huggingface.co"))
    reader.follow(example_with("docs/tutorial.md", "AutoTokenizer"))


def test_ci_checks(reader):
    export = example_with("docs/ci-checks.md", "torch.onnx.export")
    (reader.folder / "net.py").write_text(export.code)
    reader.paste("python net.py")
    printed = reader.paste("relaxctl check --local net.onnx --assume 'seq <= 1024' || true")
    assert "fails for seq = 513" in printed and "--> net.py:10 " in printed
