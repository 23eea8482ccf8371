"""Tensors that stay in the daemon between runs."""

from __future__ import annotations

import urllib.parse
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from ._errors import Error

if TYPE_CHECKING:
    from ._client import Client, Inputs


class State:
    """From `Client.state`. Leaving a `with` block deletes it. Its `id` is a secret."""

    def __init__(self, client: Client, state_id: str) -> None:
        self.id = state_id
        self._client = client
        self._path = f"/v1/states/{urllib.parse.quote(state_id, safe='')}"

    def run(self, inputs: Inputs = None, **options: Any) -> Any:
        """As `Client.run`. With `step=N`, it fails unless N runs have succeeded before."""
        return self._client.run(self, inputs, **options)

    def copy(self, **options: Any) -> State:
        return self._client.state(self, **options)

    def describe(self) -> dict[str, Any]:
        """Its `step`, its `bytes`, and the `id` of its model."""
        return self._client._ask("GET", self._path)

    def delete(self) -> None:
        self._client._ask("DELETE", self._path)

    def __enter__(self) -> State:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.delete()
        except Error as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
