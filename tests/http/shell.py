"""Runs commands as a reader would paste them."""

import subprocess

from harness import PATIENCE, clean_environment


def paste(commands, directory, **variables):
    """What the commands print. Each must succeed, and no proxy stands between curl and loopback."""
    ended = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands],
        cwd=directory,
        env=clean_environment({"no_proxy": "*", **variables}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert ended.returncode == 0, f"{commands}\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout
