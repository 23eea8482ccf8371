"""Modules made by tracing Python functions."""

from __future__ import annotations

import dataclasses
import inspect
import linecache
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._client import Client
from ._errors import Diagnostic, ModelError
from ._expressions import (
    Function,
    Json,
    Operand,
    Trace,
    Var,
    bind,
    current_trace,
    expression_of,
    plain,
    value_of,
)
from ._replies import struct_infos

StructInfo = str | Mapping[str, Any]


def _empty_block() -> Json:
    """A block is well formed while it is traced, so that the daemon can be asked about it."""
    return {"body": [], "return": {"tuple": []}}


def _fill_block(block: Json, trace: Trace, build: Callable[..., Operand], *args: Var) -> None:
    with trace.writing_to(block["body"]):
        result = build(*args)
        block["return"] = value_of(() if result is None else result)


class Module:
    """A module under construction. `client` answers questions about struct info."""

    def __init__(self, client: Client | None = None) -> None:
        self._client = client
        self._functions: dict[str, Json] = {}
        self._traces: dict[str, Trace] = {}

    def function(
        self,
        *params: StructInfo,
        returns: StructInfo | None = None,
        pure: bool = True,
        name: str | None = None,
    ) -> Callable[[Callable[..., Operand]], Function]:
        """A decorator that calls a function once, with a Var for each of `params`, and adds it."""

        def add(build: Callable[..., Operand]) -> Function:
            traits: Json = {} if pure else {"pure": False}
            if returns is not None:
                traits["return_struct_info"] = returns
            return self._add(name or build.__name__, build, params, traits)

        return add

    def __getitem__(self, name: str) -> Function:
        """A function by name, which may be the one being defined, or one still to come."""
        return Function(name)

    def to_json(self) -> Json:
        return {"format": 1, "functions": plain(self._functions)}

    def _add(
        self, name: str, build: Callable[..., Operand], types: Sequence[StructInfo], traits: Json
    ) -> Function:
        if name in self._functions:
            raise ValueError(f"the module already has a function `{name}`")
        names = list(inspect.signature(build).parameters)
        if len(names) != len(types):
            raise TypeError(
                f"`{name}` has {len(names)} parameters, and struct info for {len(types)}"
            )
        trace = Trace([], lambda binding: self._describe(name, binding))
        variables = [Var(trace, parameter) for parameter in names]
        params = [{"name": var, "struct_info": info} for var, info in zip(variables, types)]
        self._functions[name] = {"params": params, **traits, **_empty_block()}
        self._traces[name] = trace
        try:
            _fill_block(self._functions[name], trace, build, *variables)
        except BaseException:
            del self._functions[name]
            raise
        return Function(name)

    def _describe(self, function: str, binding: str) -> Json:
        client = self._client or Client()
        try:
            return client.infer(self, function=function).struct_info[binding]
        except ModelError as error:
            # An unfinished function has errors of its own, which matter only if they hide this.
            inferred = error.reply.get("functions", {}).get(function)
            if inferred and (info := struct_infos(inferred).get(binding)):
                return info
            raise
        finally:
            if client is not self._client:
                client.close()

    def _locate(self, diagnostic: Diagnostic) -> Diagnostic:
        trace = self._traces.get(diagnostic.function or "")
        variable = trace.variables.get(diagnostic.binding or "") if trace else None
        if variable is None:
            return dataclasses.replace(diagnostic, line=None, column=None)
        file, line = variable._origin
        source = linecache.getline(file, line).strip()
        return dataclasses.replace(diagnostic, file=file, line=line, column=None, source=source)


def const(value: ArrayLike, dtype: DTypeLike | None = None) -> Var:
    """A constant tensor, with the dtype that NumPy gives it."""
    return bind("const", expression_of(np.asarray(value, dtype)))


def match_cast(value: Operand, struct_info: StructInfo) -> Var:
    """States a value's struct info, which may bind new symbols. The run checks it."""
    return bind("cast", {"match_cast": value_of(value), "struct_info": struct_info})


def require(condition: str) -> None:
    """States a condition on symbols, such as `n % 4 == 0`."""
    current_trace().body.append({"require": condition})


def branch(
    condition: Operand, then: Callable[[], Operand], otherwise: Callable[[], Operand]
) -> Var:
    """What `then` returns if the scalar `condition` holds in the run, or else `otherwise`."""
    blocks = {"then": _empty_block(), "else": _empty_block()}
    result = bind("branch", {"if": expression_of(condition), **blocks})
    _fill_block(blocks["then"], current_trace(), then)
    _fill_block(blocks["else"], current_trace(), otherwise)
    return result


def loop(body: Callable[..., Operand], carried: Sequence[Operand], limit: Operand = None) -> Var:
    """Repeats `body(iteration, *carried)`.

    It returns whether to go on, the next carried values, and any tensors to collect. The result is
    a tuple of the last carried values and the collected tensors.
    """
    trace = current_trace()
    params = [trace.new_variable("iteration"), *(trace.new_variable("carried") for _ in carried)]
    block = {"params": params, "body": [], "return": {"tuple": [True, *params[1:]]}}
    bounds = {} if limit is None else {"limit": expression_of(limit)}
    result = bind("loop", {"loop": block, "carried": [value_of(x) for x in carried], **bounds})
    _fill_block(block, trace, body, *params)
    return result
