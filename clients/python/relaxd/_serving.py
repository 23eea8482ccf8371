"""A daemon of the caller's own."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ._client import Client
from ._errors import Diagnostic, Error

GREETING = "listening on "


def _failure(message: str) -> Error:
    return Error([Diagnostic("error", "no-daemon", message)])


def _installed_program() -> str:
    """The wheel's own comes first, since an environment need not be on the PATH."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), *os.get_exec_path()]
    program = shutil.which("relaxd", path=os.pathsep.join(folders))
    if not program:
        raise _failure("relaxd is not installed: install the wheel that `make wheel` builds")
    return program


@contextlib.contextmanager
def serve(*flags: str, program: str | os.PathLike[str] | None = None) -> Iterator[Client]:
    """Starts a daemon with these flags, and gives a client of it. Both end with the `with`.

    It has a free port on loopback, a token that only this client knows, and a temporary store.
    """
    with tempfile.TemporaryDirectory(prefix="relaxd-") as name:
        folder, token = Path(name), secrets.token_urlsafe(32)
        (folder / "token").write_text(token)
        own = ["--port", "0", "--store", f"{name}/store", "--token-file", f"{name}/token"]
        inherited = {key: value for key, value in os.environ.items() if "RELAXD_" not in key}
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [os.fspath(program or _installed_program()), *own, *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=inherited | {"RELAXD_LOG": "errors"},
                text=True,
            ) as daemon,
        ):
            try:
                greeting = daemon.stdout.readline() if daemon.stdout else ""
                if not greeting.startswith(GREETING):
                    raise _failure((folder / "log").read_text().strip() or "relaxd did not start")
                with Client(greeting.removeprefix(GREETING).strip(), token=token) as client:
                    yield client
            finally:
                daemon.terminate()
