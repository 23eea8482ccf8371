"""HTTP: a connection for each thread, and multipart bodies."""

from __future__ import annotations

import contextlib
import http.client
import os
import secrets
import selectors
import socket
import ssl
import threading
import urllib.parse
import weakref
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ._errors import Diagnostic, Error
from ._values import Chunk

Parts = Mapping[str, Sequence[Chunk]]

# A smaller body is joined and sent at once. A larger one goes in its chunks, without a copy.
MOST_JOINED_BYTES = 1 << 16


class Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


def _multipart(parts: Parts, boundary: str) -> list[Chunk]:
    chunks: list[Chunk] = []
    for name, content in parts.items():
        quoted = name.translate({ord('"'): "%22", ord("\r"): "%0D", ord("\n"): "%0A"})
        disposition = f'Content-Disposition: form-data; name="{quoted}"; filename="{quoted}"'
        chunks += [f"--{boundary}\r\n{disposition}\r\n\r\n".encode(), *content, b"\r\n"]
    return [*chunks, f"--{boundary}--\r\n".encode()]


def _is_readable(connected: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connected, selectors.EVENT_READ)
        return bool(selector.select(0))


class Transport:
    def __init__(
        self, url: str, token: str | None, timeout: float | None, tls: ssl.SSLContext | None
    ) -> None:
        self._url = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
        if self._url.scheme not in ("http", "https"):
            raise ValueError(f"{url} is neither an http nor an https URL")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout = timeout
        self._tls = tls
        self._process = os.getpid()
        self._connections: weakref.WeakKeyDictionary[threading.Thread, http.client.HTTPConnection]
        self._connections = weakref.WeakKeyDictionary()

    def close(self) -> None:
        for connection in list(self._connections.values()):
            connection.close()

    def _connect(self) -> http.client.HTTPConnection:
        host = self._url.netloc
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(host, timeout=self._timeout, context=self._tls)
        return http.client.HTTPConnection(host, timeout=self._timeout)

    def _connection(self) -> http.client.HTTPConnection:
        if self._process != os.getpid():  # after a fork, the parent still reads from these
            self._process = os.getpid()
            self._connections.clear()
        thread = threading.current_thread()
        if thread not in self._connections:
            self._connections[thread] = self._connect()
        connection = self._connections[thread]
        # An idle connection is readable only if the daemon has closed it. It reopens on use.
        if connection.sock and _is_readable(connection.sock):
            connection.close()
        return connection

    def send(self, method: str, path: str, parts: Parts | None = None) -> Response:
        headers = dict(self._headers)
        body: Sequence[Chunk] | bytes | None = None
        if parts:
            boundary = secrets.token_hex(16)
            chunks = _multipart(parts, boundary)
            size = sum(map(len, chunks))
            body = b"".join(chunks) if size <= MOST_JOINED_BYTES else chunks
            headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
            headers["Content-Length"] = str(size)

        connection = self._connection()
        try:
            # The daemon refuses some requests before their body ends, and its reply says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._url.path.rstrip("/") + path, body, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers.get_content_type(), response.read())
        except (OSError, http.client.HTTPException) as cause:
            connection.close()
            message = f"no reply from {self._url.geturl()}: {cause}"
            raise Error([Diagnostic("error", "no-reply", message)]) from cause
        except BaseException:
            connection.close()  # an interrupted request would block the next one
            raise
