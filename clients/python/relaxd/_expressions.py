"""Variables, and the function that is being traced, to which each operation adds a binding."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np

from ._values import Array, encode_tensor

Json = dict[str, Any]
Operand: TypeAlias = (
    "Var | Function | Array | np.generic | float | str | Sequence[Operand] | Json | None"
)
Attribute: TypeAlias = (
    "float | str | np.dtype[Any] | type | Sequence[Any] | Mapping[str, Any] | None"
)


@dataclasses.dataclass
class Trace:
    """`describe` asks the daemon for the struct info of a name in the function so far."""

    body: list[Json]
    describe: Callable[[str], Json]
    variables: dict[str, Var] = dataclasses.field(default_factory=dict)

    def new_variable(self, stem: str) -> Var:
        number = len(self.variables)
        while f"{stem}_{number}" in self.variables:
            number += 1
        return Var(self, f"{stem}_{number}")

    @contextlib.contextmanager
    def writing_to(self, body: list[Json]) -> Iterator[None]:
        outer, self.body = self.body, body
        entered = _current.set(self)
        try:
            yield
        finally:
            _current.reset(entered)
            self.body = outer


_current: contextvars.ContextVar[Trace] = contextvars.ContextVar("trace")


def current_trace() -> Trace:
    trace = _current.get(None)
    if trace is None:
        raise RuntimeError("operators work only inside a function under @Module.function")
    return trace


def _calling_line() -> tuple[str, int]:
    """The nearest caller outside this package."""
    frame = inspect.currentframe()
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def bind(stem: str, expression: Json) -> Var:
    trace = current_trace()
    variable = trace.new_variable(stem)
    trace.body.append({"let": variable, **expression})
    return variable


def expression_of(value: Operand, string_form: str = "prim") -> Any:
    """JSON that still holds Vars. Numbers and lists stay bare, for the daemon to give a type."""
    if isinstance(value, Var):
        if value._trace is not current_trace():
            raise ValueError(f"`{value.name}` belongs to another function")
        return value
    if isinstance(value, Function):
        return {"global": value.name}
    if isinstance(value, np.ndarray):
        return {"const": encode_tensor(value)}
    if isinstance(value, str):
        return {string_form: value}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else expression_of(item) for item in value]
    return plain(value)


def value_of(value: Operand) -> Any:
    """As `expression_of`, where no operator says what a list stands for: it is a tuple."""
    if isinstance(value, list | tuple):
        return {"tuple": [value_of(item) for item in value]}
    return expression_of(value)


def plain(value: Any) -> Any:
    """A copy of JSON with each Var as its name, and NumPy's values and dtypes as Python's."""
    if isinstance(value, Var):
        return value.name
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def call_operator(
    name: str,
    operands: Sequence[tuple[str, Operand]],
    attributes: Sequence[tuple[str, Attribute, object]] = (),
) -> Var:
    """An operand comes after the form that a string takes there; an attribute has its default."""
    args = [expression_of(operand, string_form) for string_form, operand in operands]
    while args and args[-1] is None:
        args.pop()
    attrs = {key: plain(value) for key, value, default in attributes if plain(value) != default}
    call: Json = {"op": name, "args": args}
    if (types := attrs.pop("sinfo_args", None)) is not None:
        call["sinfo_args"] = types if isinstance(types, list) else [types]
    return bind(name.rpartition(".")[2], call | ({"attrs": attrs} if attrs else {}))


def _call(stem: str, callee: Operand, args: Sequence[Operand]) -> Var:
    return bind(stem, {"call": expression_of(callee), "args": [value_of(arg) for arg in args]})


@dataclasses.dataclass(frozen=True)
class Function:
    """A function of the module, to call or to pass to an operator."""

    name: str

    def __call__(self, *args: Operand) -> Var:
        return _call(self.name, self, args)


def _binary(name: str, reflected: bool = False) -> Callable[[Var, Operand], Var]:
    def method(self: Var, other: Operand) -> Var:
        operands = [other, self] if reflected else [self, other]
        return call_operator(name, [("prim", operand) for operand in operands])

    return method


class Var:
    """A parameter or a binding. `==` compares identity, as in Relax; `op.equal` compares values."""

    __array_ufunc__ = None  # makes `array + variable` come here

    def __init__(self, trace: Trace, name: str) -> None:
        self._trace = trace
        self._name = name
        self._origin = _calling_line()
        trace.variables[name] = self

    @property
    def name(self) -> str:
        return self._name

    def named(self, name: str) -> Var:
        """Gives it the name by which `watch`, `expect` and diagnostics know it."""
        if self._trace.variables.setdefault(name, self) is not self:
            raise ValueError(f"the function already has a `{name}`")
        self._name = name
        return self

    @property
    def struct_info(self) -> Json:
        """What the daemon infers for it."""
        return self._trace.describe(self._name)

    def astype(self, dtype: str | np.dtype[Any] | type) -> Var:
        return call_operator("astype", [("prim", self)], [("dtype", dtype, ...)])

    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", reflected=True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", reflected=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")

    @overload
    def __add__(self, other: tuple[Operand, ...]) -> tuple[Operand, ...]: ...  # type: ignore[overload-overlap]
    @overload
    def __add__(self, other: Operand) -> Var: ...
    def __add__(self, other: Operand) -> Var | tuple[Operand, ...]:
        if isinstance(other, tuple):
            return (*self, *other)
        return _binary("add")(self, other)

    @overload
    def __radd__(self, other: tuple[Operand, ...]) -> tuple[Operand, ...]: ...  # type: ignore[overload-overlap]
    @overload
    def __radd__(self, other: Operand) -> Var: ...
    def __radd__(self, other: Operand) -> Var | tuple[Operand, ...]:
        if isinstance(other, tuple):
            return (*other, *self)
        return _binary("add", reflected=True)(self, other)

    def __neg__(self) -> Var:
        return call_operator("negative", [("prim", self)])

    def __call__(self, *args: Operand) -> Var:
        return _call("call", self, args)

    def __getitem__(self, index: int) -> Var:
        if not isinstance(index, int | np.integer):
            raise TypeError(
                "[] takes the number of a tuple's field; op.strided_slice cuts a tensor"
            )
        position = range(self._field_count())[index] if index < 0 else int(index)
        return bind("field", {"get": expression_of(self), "index": position})

    def __iter__(self) -> Iterator[Var]:
        return iter([self[index] for index in range(self._field_count())])

    def _field_count(self) -> int:
        info = self.struct_info
        if info["kind"] != "tuple":
            raise TypeError(f"`{self._name}` is a {info['kind']}, not a tuple")
        return len(info["fields"])

    def __bool__(self) -> bool:
        raise TypeError(
            f"`{self._name}` has no value until the run; use relaxd.branch for a choice"
        )

    def __repr__(self) -> str:
        return f"Var({self._name!r})"
