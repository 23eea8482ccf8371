"""The package installs from a copy of its folder or a git URL, with its operators and its types."""

import shutil
import sys

import pytest
from harness import ROOT
from shell import paste

pytest.importorskip("hatchling")

PIP = f"{sys.executable} -m pip --quiet --disable-pip-version-check"
OFFLINE = "--no-deps --no-index --no-build-isolation --no-cache-dir"
INSTALL = f"{PIP} install {OFFLINE} --target site"
WAYS = {
    "wheel": f"{PIP} wheel {OFFLINE} project/clients/python; {INSTALL} relaxd-*.whl",
    "git": f"""
        git -C project init --quiet
        git -C project add .
        git -C project -c user.name=test -c user.email=test@localhost commit --quiet -m test
        {INSTALL} "git+file://$PWD/project#subdirectory=clients/python"
    """,
}
PROGRAM = """
import relaxd
module = relaxd.Module()
module.function("float32[n]", name="main")(lambda x: relaxd.op.nn.relu(x))
print(relaxd.Client().run(module, {"x": [-1, 2]}), relaxd.__file__)
"""


@pytest.mark.parametrize("way", WAYS)
def test_installation(daemon, relaxd, tmp_path, way):
    if way == "git" and not shutil.which("git"):
        pytest.skip("git is not installed")
    generated = shutil.ignore_patterns("op.py", "__pycache__")
    shutil.copytree(ROOT / "clients/python", tmp_path / "project/clients/python", ignore=generated)
    shutil.copy(ROOT / ".gitignore", tmp_path / "project")
    paste(WAYS[way], tmp_path)

    (tmp_path / "use.py").write_text(PROGRAM)
    printed = paste(f"{sys.executable} use.py", tmp_path, PYTHONPATH="site", RELAXD_URL=daemon.url)
    assert printed.strip() == f"[0. 2.] {tmp_path}/site/relaxd/__init__.py"
    assert (tmp_path / "site/relaxd/py.typed").exists()
    version = paste(f"{relaxd} --version", tmp_path).split()[-1]
    assert (tmp_path / f"site/relaxd-{version}.dist-info").exists()
