"""Generates relaxd/op.py whenever the package is built, and adds the programs for `make wheel`."""

import os
import platform
import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateOperators(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A source distribution has the generated file, and not the rest of the project.
        if not Path(self.root, "PKG-INFO").exists():
            runpy.run_path(str(Path(self.root, "generate_operators.py")), run_name="__main__")
        if programs := os.environ.get("WHEEL_PROGRAMS"):
            names = "relaxd", "relaxctl"
            build_data["shared_scripts"] = {str(Path(programs, name)): name for name in names}
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-linux_{platform.machine()}"
