"""Schemathesis makes requests from /openapi.json, and holds the daemon's replies against it.

Usage: api_check.py RELAXD
"""

import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Daemon
from samples import adder


def main(relaxd):
    token = secrets.token_hex(16)
    header = {"Authorization": f"Bearer {token}"}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "tokens").write_text(token)
        daemon = Daemon(relaxd, directory, "--token-file", directory / "tokens", "--log", "errors")
        try:
            daemon.client(header).put("/v1/models/example", adder(1)).ok()
            command = [Path(sys.executable).with_name("schemathesis")]
            command += ["--config-file", ROOT / "tests/deploy/schemathesis.toml"]
            command += ["run", f"{daemon.url}/openapi.json", "-H", f"Authorization: Bearer {token}"]
            return subprocess.run(command, cwd=directory, timeout=600).returncode
        finally:
            daemon.stop()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
