"""The daemon's routes as methods."""

from __future__ import annotations

import json
import os
import ssl
import urllib.parse
import warnings
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, Literal, NamedTuple

import numpy as np

from ._errors import (
    Diagnostic,
    Error,
    ModelError,
    ModelWarning,
    at_exported_line,
    read_diagnostic,
)
from ._models import Model, Source, Stored, source_of
from ._replies import Inference, Report, read_report, struct_infos
from ._states import State
from ._transport import Response, Transport
from ._values import (
    Array,
    assemble_result,
    dump_json,
    holds_strings,
    read_safetensors,
    safetensors_diagnostics,
    write_safetensors,
)

Inputs = Mapping[str, Any] | Sequence[Any] | Literal["random"] | None

DEFAULT_URL = "http://localhost:8080"
SAFETENSORS = "application/x-safetensors"
TAR = "application/x-tar"


class Reply(NamedTuple):
    response: Response
    document: dict[str, Any]
    diagnostics: list[Diagnostic]

    def checked(self) -> Reply:
        status = self.response.status
        if status == HTTPStatus.OK:
            return self
        kind = ModelError if status == HTTPStatus.UNPROCESSABLE_ENTITY else Error
        raise kind(self.diagnostics, status, self.document)


def _read_reply(response: Response, source: Source | None = None) -> Reply:
    if response.content_type == TAR:
        return Reply(response, {}, [])
    try:
        is_file = response.content_type == SAFETENSORS
        document = {} if is_file else json.loads(response.body)
        items = safetensors_diagnostics(response.body) if is_file else document["diagnostics"]
        diagnostics = [read_diagnostic(item) for item in items]
    except (ValueError, KeyError, TypeError):
        message = f"HTTP {response.status}, and not from relaxd: {response.body[:200]!r}"
        raise Error([Diagnostic("error", "no-reply", message)], response.status) from None
    located = map(source.locate, diagnostics) if source else diagnostics
    return Reply(response, document, list(map(at_exported_line, located, items)))


def _model_path(reference: str) -> str:
    return f"/v1/models/{urllib.parse.quote(reference, safe='')}"


class Client:
    """Talks to one daemon. Threads may share it.

    The `options` of its methods are the fields of the request's envelope, and `weights`, a mapping
    from names to arrays. `url` and `token` default to $RELAXD_URL and $RELAXD_TOKEN.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        url = url or os.environ.get("RELAXD_URL") or DEFAULT_URL
        self._transport = Transport(url, token or os.environ.get("RELAXD_TOKEN"), timeout, tls)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def infer(self, model: Model, **options: Any) -> Inference:
        """The struct info of every binding, and what the model requires of its symbols."""
        reply = self._send("POST", "/v1/infer", model, options).checked()
        functions = reply.document["functions"]
        entry = functions.get(options.get("function") or "main") or next(iter(functions.values()))
        return Inference(struct_infos(entry), entry["requires"], reply.diagnostics, reply.document)

    def run(self, model: Model | State, inputs: Inputs = None, **options: Any) -> Any:
        """The result: an array, a tuple of results, or a dict of several named outputs."""
        options |= {"inputs": inputs, "format": "safetensors"}
        if options.get("watch"):
            raise TypeError("run gives only the result; debug gives watched values too")
        reply = self._send("POST", "/v1/run", model, options).checked()
        for diagnostic in reply.diagnostics:
            if diagnostic.severity == "warning":
                warnings.warn(ModelWarning(diagnostic), stacklevel=2)
        return assemble_result(read_safetensors(reply.response.body))

    def debug(self, model: Model | State, inputs: Inputs = None, **options: Any) -> Report:
        """Runs with `watch`, `trace` and the like. A run that fails reports what it got to."""
        options |= {"inputs": inputs, "encoding": "base64"}
        reply = self._send("POST", "/v1/run", model, options)
        if not reply.document.keys() & {"watched", "trace", "printed"}:
            reply.checked()
        return read_report(reply.document, reply.diagnostics)

    def legalize(self, model: Model, **options: Any) -> dict[str, Any]:
        """The module in primitives only, as JSON."""
        return dict(self._send("POST", "/v1/legalize", model, options).checked().document["module"])

    def transform(
        self, model: Model, passes: Sequence[Mapping[str, Any]], **options: Any
    ) -> dict[str, Any]:
        """The module after passes such as `{"name": "gradient"}`, as JSON."""
        reply = self._send("POST", "/v1/transform", model, options | {"passes": passes}).checked()
        return dict(reply.document["module"])

    def export(self, model: Model, **options: Any) -> bytes:
        """A tar archive with the model as a C library, which `make` builds."""
        return bytes(self._send("POST", "/v1/export", model, options).checked().response.body)

    def upload(self, model: Model, name: str | None = None, **options: Any) -> Stored:
        """Stores a model, and points `name` at it. The result refers to it by its id."""
        method, path = ("PUT", _model_path(name)) if name else ("POST", "/v1/models")
        return Stored(self._send(method, path, model, options).checked().document["id"])

    def models(self) -> list[dict[str, Any]]:
        """The `id`, `size` and `names` of each stored model."""
        return list(self._ask("GET", "/v1/models")["models"])

    def delete(self, model: Stored) -> None:
        """Removes a name, or a model that has none left."""
        self._ask("DELETE", _model_path(model.reference))

    def state(self, source: Stored | State | str, **options: Any) -> State:
        """A new state of a stored model, with `carry`; a copy of a state; or the one with an id."""
        if isinstance(source, str):
            if options:
                raise TypeError("a string is the id of a state; a model is a relaxd.Stored")
            return State(self, source)
        reply = self._send("POST", "/v1/states", source, options).checked()
        return State(self, reply.document["state"])

    def _ask(self, method: str, path: str) -> dict[str, Any]:
        return _read_reply(self._transport.send(method, path)).checked().document

    def _send(
        self, method: str, path: str, model: Model | State, options: Mapping[str, Any]
    ) -> Reply:
        source = source_of(
            Stored("") if isinstance(model, State) else model, with_data=path != "/v1/infer"
        )
        parts = source.parts
        envelope = {name: value for name, value in options.items() if value is not None}
        if isinstance(model, Stored):
            envelope["model"] = model.reference
        if isinstance(model, State):
            # A balancer looks for the id at the start of the body.
            envelope, parts = {"state": model.id} | envelope, {"request": []}
        if "weights" in envelope:
            weights = envelope.pop("weights").items()
            parts["weights"] = write_safetensors({k: np.asarray(v) for k, v in weights})
        if arrays := _take_arrays(envelope):
            parts["inputs.safetensors"] = write_safetensors(arrays)
        if envelope:
            parts["request"] = [dump_json(envelope)]
        return _read_reply(self._transport.send(method, path, parts), source)


def _take_arrays(envelope: dict[str, Any]) -> dict[str, Array]:
    """Removes the inputs that are arrays of numbers by name, which travel as raw bytes."""
    inputs = envelope.get("inputs")
    if not isinstance(inputs, Mapping):
        return {}
    arrays = {
        name: value
        for name, value in inputs.items()
        if isinstance(value, np.ndarray) and not holds_strings(value)
    }
    envelope["inputs"] = {name: value for name, value in inputs.items() if name not in arrays}
    return arrays
