"""The forms that a model may take, and what is sent for each."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ._errors import Diagnostic
from ._tvm import script_of
from ._values import Chunk, dump_json


@dataclasses.dataclass(frozen=True)
class Stored:
    """A model in the daemon's store, by its name or id."""

    reference: str


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class IRModule(Protocol):
    def get_global_vars(self) -> Any: ...


@runtime_checkable
class BuiltModule(Protocol):
    def to_json(self) -> dict[str, Any]: ...
    def _locate(self, diagnostic: Diagnostic) -> Diagnostic: ...


Model = (
    str
    | bytes
    | os.PathLike[str]
    | Mapping[str, Any]
    | ModelProto
    | IRModule
    | BuiltModule
    | Stored
)

MOST_QUOTED_CHARACTERS = 200
RESERVED_PARTS = ("module", "request", "weights")

# In protobuf, the entry of a tensor's `external_data` with the key "location", up to the length
# of its value. Finding those needs neither the onnx package nor a parse of the whole model.
EXTERNAL_LOCATION = re.compile(rb"\n\x08location\x12([\x00-\x7f]|[\x80-\xff][\x00-\x7f])")


@dataclasses.dataclass
class Source:
    """A model's parts in a request, and how to place a diagnostic in what the user gave."""

    parts: dict[str, list[Chunk]]
    locate: Callable[[Diagnostic], Diagnostic]


def _without_position(diagnostic: Diagnostic) -> Diagnostic:
    """For text that the client wrote, whose lines the user has never seen."""
    return dataclasses.replace(diagnostic, line=None, column=None)


def _source_of_content(content: bytes, file: str | None = None) -> Source:
    def locate(diagnostic: Diagnostic) -> Diagnostic:
        # Other paths point into the envelope.
        in_module = not diagnostic.path or diagnostic.path.startswith(("/functions", "/module"))
        if not diagnostic.line or not in_module:
            return _without_position(diagnostic)
        lines = content.split(b"\n")[diagnostic.line - 1 : diagnostic.line]
        quoted = lines[0].decode(errors="replace").rstrip() if lines else ""
        source = quoted if len(quoted) <= MOST_QUOTED_CHARACTERS else None
        return dataclasses.replace(diagnostic, file=file, source=source)

    return Source({"module": [content]}, locate)


def _external_names(content: bytes) -> Iterator[str]:
    for match in EXTERNAL_LOCATION.finditer(content):
        length = sum((byte & 0x7F) << (7 * i) for i, byte in enumerate(match[1]))
        yield content[match.end() : match.end() + length].decode(errors="replace")


def _file_beside(model: Path, name: str) -> Path | None:
    """A model must not make the client send any file it likes, not even through a link."""
    if not os.path.isfile(model.parent / name):
        return None
    file = (model.parent / name).resolve()
    # Download caches link both the model and its data into one other folder.
    folders = (model.parent.resolve(), model.resolve().parent)
    return file if any(map(file.is_relative_to, folders)) else None


def _source_of_file(path: Path, with_data: bool) -> Source:
    content = path.read_bytes()
    source = _source_of_content(content, str(path))
    for name in set(_external_names(content)) if with_data else ():
        if file := _file_beside(path, name):
            source.parts[f"./{name}" if name in RESERVED_PARTS else name] = [file.read_bytes()]
    return source


def source_of(model: Model, with_data: bool) -> Source:
    """`with_data` adds the external data that lies beside an ONNX file."""
    if isinstance(model, Stored):
        return Source({}, _without_position)
    if isinstance(model, bytes):
        return _source_of_content(model)
    if isinstance(model, str) and ("{" in model or "\n" in model) and not os.path.isfile(model):
        return _source_of_content(model.encode())
    if isinstance(model, str | os.PathLike):
        return _source_of_file(Path(model), with_data)
    if isinstance(model, Mapping):
        return Source({"module": [dump_json(dict(model))]}, _without_position)
    if isinstance(model, BuiltModule):
        return Source({"module": [dump_json(model.to_json())]}, model._locate)
    if isinstance(model, ModelProto):
        return Source({"module": [model.SerializeToString()]}, _without_position)
    if isinstance(model, IRModule):
        return Source({"module": [script_of(model).encode()]}, _without_position)
    raise TypeError(
        "a model is a path, a module's text or bytes, a dict, an onnx.ModelProto, a TVM IRModule, "
        f"a relaxd.Module or a relaxd.Stored, not {type(model).__name__}"
    )
