"""The client of relaxd, a tensor compiler as a service. docs/python.md is its manual."""

from . import op
from ._builder import Module, branch, const, loop, match_cast, require
from ._client import Client
from ._errors import Diagnostic, Error, ModelError, ModelWarning
from ._expressions import Function, Var
from ._models import Stored
from ._replies import Inference, Report
from ._serving import serve
from ._states import State

__all__ = [
    "Client",
    "Diagnostic",
    "Error",
    "Function",
    "Inference",
    "ModelError",
    "ModelWarning",
    "Module",
    "Report",
    "State",
    "Stored",
    "Var",
    "branch",
    "const",
    "loop",
    "match_cast",
    "op",
    "require",
    "serve",
]
