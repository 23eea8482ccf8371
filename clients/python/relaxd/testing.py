"""Assertions for pytest, or any other test runner."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ._client import Client
from ._errors import ModelError
from ._models import Model
from ._replies import Inference

__all__ = ["assert_shapes"]


def assert_shapes(
    model: Model, expected: Mapping[str, Any], *, client: Client | None = None, **options: Any
) -> Inference:
    """Fails unless the model has no errors, and the named bindings have the `expected` struct info.

    The daemon compares dimensions, so `2 * n` matches `n + n`. `options` are those of
    `Client.infer`. A daemon that cannot be reached is an Error, not a failed assertion.
    """
    __tracebackhide__ = True  # pytest then shows the failure at the caller's line
    with contextlib.nullcontext(client) if client else Client() as daemon:
        try:
            return daemon.infer(model, expect=dict(expected), **options)
        except ModelError as error:
            failure = str(error)
    raise AssertionError(failure)
