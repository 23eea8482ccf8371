"""Diagnostics, and the exceptions that carry them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any


@dataclasses.dataclass(frozen=True)
class Diagnostic:
    """`file`, `line` and `source` tell of the module's text, or of the Python behind it."""

    severity: str
    code: str
    message: str
    path: str = ""
    function: str | None = None
    binding: str | None = None
    op: str | None = None
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    source: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.severity}[{self.code}]: {self.message}"]
        if place := self._place():
            lines.append(f" --> {place}")
        if self.source:
            lines.append(f"  | {self.source}")
            if self.column:
                lines.append(f"  | {'^':>{self.column}}")
        if self.hint:
            lines.append(f"  = hint: {self.hint}")
        return "\n".join(lines)

    def _place(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        owners = " of ".join(f"`{name}`" for name in (self.binding, self.function) if name)
        return " in ".join(filter(None, [position or self.path, owners]))


def read_diagnostic(item: Mapping[str, Any]) -> Diagnostic:
    known = {field.name for field in dataclasses.fields(Diagnostic)} - {"source"}
    return Diagnostic(**{key: value for key, value in item.items() if key in known})


def at_exported_line(diagnostic: Diagnostic, item: Mapping[str, Any]) -> Diagnostic:
    """Points at the line of PyTorch, where the model records one."""
    if source := item.get("source"):
        place = {"file": source["file"], "line": source["line"], "source": source.get("text")}
        return dataclasses.replace(diagnostic, **place)
    return diagnostic


class ModelWarning(UserWarning):
    """A run succeeded, and the daemon has a doubt about it."""

    __module__ = "relaxd"

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class Error(Exception):
    """A request failed. `status` is its HTTP status, or None if no reply came."""

    __module__ = "relaxd"  # as tracebacks should name it

    def __init__(
        self,
        diagnostics: Sequence[Diagnostic],
        status: int | None = None,
        reply: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(diagnostics, status, reply)
        self.diagnostics = list(diagnostics)
        self.status = status
        self.reply = reply or {}

    @property
    def code(self) -> str:
        """The code of the first error."""
        return next((item.code for item in self.diagnostics if item.severity == "error"), "")

    def __str__(self) -> str:
        errors_first = sorted(self.diagnostics, key=lambda item: item.severity != "error")
        return "\n\n".join(map(str, errors_first))


class ModelError(Error):
    """The module or its inputs are wrong, or its run failed."""

    __module__ = "relaxd"
