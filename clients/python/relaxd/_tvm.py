"""A TVM IRModule as TVMScript.

`tvm.ir.save_json`, which `script(show_meta=True)` calls too, crashes the process where TVM and
apache-tvm-ffi are of different times. So the constants are added to the script here.
"""

from __future__ import annotations

import base64
import importlib
import re
from typing import Any

# A reference to a constant that the script leaves out, or a string that may hold such text.
_REFERENCE = re.compile(r'metadata\["[\w.]+"\]\[\d+\]|"(?:[^"\\\n]|\\.)*"')
_LISTING = "relaxd_constants"


def _tensor_of(node: Any) -> Any:
    """None unless the node is a constant with axes. Releases differ in the name of its field."""
    if "Const" not in type(node).__name__:
        return None
    tensor = node.data if type(node).__name__ == "Constant" else node.value
    return tensor if len(getattr(tensor, "shape", ())) else None


def _weight(tensor: Any) -> str:
    content = base64.b64encode(tensor.numpy().tobytes()).decode()
    return f'relaxd.weight({list(tensor.shape)}, "{tensor.dtype}", "{content}")'


def script_of(module: Any) -> str:
    """The lines are those of `module.script()`, which diagnostics can thus be looked up in."""
    relax = importlib.import_module("tvm.relax")
    constants: list[Any] = []

    def note(node: Any) -> None:
        if _tensor_of(node) is not None:
            constants.append(node)

    for function in module.functions.values():
        if isinstance(function, relax.Function):
            relax.analysis.post_order_visit(function, note)
    script = str(module.script())
    if not constants:
        return script

    # A function that lists the constants shows which reference the printer gives to each.
    listed = module.clone()
    listed[_LISTING] = relax.Function([], relax.Tuple(constants), relax.Tuple(constants).ty)
    before, _, rest = str(listed.script()).partition(f"def {_LISTING}(")
    listing, _, after = rest.partition("\n\n")
    weights = dict(zip(_references(listing), map(_tensor_of, constants), strict=True))
    tensors = iter([weights[reference] for reference in _references(before + after)])
    return _REFERENCE.sub(
        lambda found: found[0] if found[0][0] == '"' else _weight(next(tensors)), script
    )


def _references(script: str) -> list[str]:
    return [found for found in _REFERENCE.findall(script) if found[0] != '"']
