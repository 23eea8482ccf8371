"""Generates relaxd/op.py whenever the package is built."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateOperators(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A source distribution has the generated file, and not the rest of the project.
        if not Path(self.root, "PKG-INFO").exists():
            runpy.run_path(str(Path(self.root, "generate_operators.py")), run_name="__main__")
