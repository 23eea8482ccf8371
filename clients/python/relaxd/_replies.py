"""What the daemon found, in Python's terms."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from ._errors import Diagnostic
from ._values import decode_value

Shape = tuple[int | str, ...]


def struct_infos(function: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Of the parameters and bindings of a function in a reply, and of its result as `return`."""
    named = [*function["params"], *function["bindings"]]
    result = {"return": function["return"]} if "return" in function else {}
    return result | {item["name"]: item["struct_info"] for item in named}


@dataclasses.dataclass(frozen=True)
class Inference:
    """What is known of the entry function. `reply` is the whole JSON reply."""

    struct_info: dict[str, dict[str, Any]]
    requires: list[dict[str, Any]]
    diagnostics: list[Diagnostic]
    reply: dict[str, Any] = dataclasses.field(repr=False)

    @property
    def shapes(self) -> dict[str, Shape]:
        """The dimensions of each tensor whose dimensions are known."""
        shapes = {name: info.get("shape") for name, info in self.struct_info.items()}
        return {name: tuple(shape) for name, shape in shapes.items() if isinstance(shape, list)}


@dataclasses.dataclass(frozen=True)
class Report:
    """All that a run told, also if it failed. `reply` is the whole JSON reply."""

    ok: bool
    result: Any
    watched: dict[str, Any]
    trace: list[dict[str, Any]]
    first_nan: str | None
    diagnostics: list[Diagnostic]
    reply: dict[str, Any] = dataclasses.field(repr=False)


def read_report(reply: dict[str, Any], diagnostics: list[Diagnostic]) -> Report:
    return Report(
        ok=reply["ok"],
        result=decode_value(reply.get("result")),
        watched={name: decode_value(value) for name, value in reply.get("watched", {}).items()},
        trace=reply.get("trace", []),
        first_nan=reply.get("first_nan"),
        diagnostics=diagnostics,
        reply=reply,
    )
