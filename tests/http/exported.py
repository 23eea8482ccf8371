"""Exports a model, builds it, and runs it."""

import io
import re
import subprocess
import tarfile

import numpy as np
from harness import SANITIZER_REPORT, clean_environment
from tensors import BFLOAT16

BUILD_SECONDS = 900


def shell(folder, *words, status=0, **variables):
    """The program's outputs, both together. It never takes part in an outer make's jobs."""
    ended = subprocess.run(
        [str(word) for word in words],
        cwd=folder,
        env=clean_environment({"MAKEFLAGS": "", **variables}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=BUILD_SECONDS,
    )
    assert ended.returncode == status and not SANITIZER_REPORT.search(ended.stdout), ended.stdout
    return ended.stdout


def unpack(archive, folder):
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def borrow_objects(folder, relaxd):
    """The runtime is the daemon's own source, so the daemon's objects spare compiling it again."""
    stamp = folder / "build" / re.search(r"export-\w+", (folder / "Makefile").read_text())[0]
    stamp.parent.mkdir()
    subprocess.run(["touch", "--date=@1", stamp], check=True)
    for source in folder.glob("core/**/*.c"):
        relative = source.relative_to(folder)
        (folder / "build/obj" / relative.parent).mkdir(parents=True, exist_ok=True)
        for built in (relaxd.parent / "obj" / relative.parent).glob(f"{source.stem}.*o"):
            (folder / "build/obj" / relative.parent / built.name).symlink_to(built)


class Export:
    """An unpacked archive. With a sanitized daemon, it is built under the sanitizers too."""

    def __init__(self, archive, folder, relaxd=None, sanitized=False):
        self.folder, self.sanitizers = folder, "address,undefined" if sanitized else ""
        unpack(archive, folder)
        self.header = next(folder.glob("*.h")).read_text()
        if relaxd:
            borrow_objects(folder, relaxd)

    def make(self, *words, flags="-O0"):
        variables = [f"CFLAGS={flags} -Werror", f"SANITIZE={self.sanitizers}"]
        shell(self.folder, "make", "--silent", "-j2", *variables, *words)
        return self

    def workspace(self, threads=1):
        found = re.search(r"WORKSPACE_BYTES.*?\(size_t\)(\d+) \+ \(size_t\)(\d+)", self.header)
        return found and int(found[1]) + int(found[2]) * (threads - 1)

    def save(self, inputs, prefix="input"):
        for i, value in enumerate(inputs):
            np.save(self.folder / f"{prefix}{i}.npy", value)
        return [f"{prefix}{i}.npy" for i in range(len(inputs))]

    def results(self, prefix=""):
        count = len(list(self.folder.glob(f"{prefix}result.*.npy")))
        arrays = (np.load(self.folder / f"{prefix}result.{i}.npy") for i in range(count))
        return [x.view(BFLOAT16) if x.dtype.kind == "V" else x for x in arrays]

    def run(self, inputs, *flags, launcher=(), **variables):
        self.printed = shell(
            self.folder, *launcher, "./run", *flags, *self.save(inputs), **variables
        )
        return self.results()

    def failure(self, inputs, *flags):
        return shell(self.folder, "./run", *flags, *self.save(inputs), status=1)

    def link(self, source, *words):
        """Builds a program of C text against libraries, and gives what it prints."""
        (self.folder / "program.c").write_text(source)
        flags = [f"-fsanitize={self.sanitizers}"] if self.sanitizers else []
        flags += ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-I."]
        shell(self.folder, "cc", *flags, "program.c", *words, "-lm", "-o", "program")
        return shell(self.folder, "./program")


def archive_of(client, request):
    reply = client.post("/v1/export", request)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/x-tar"), reply.body
    return reply.body


def leaves(value):
    return [x for field in value for x in leaves(field)] if isinstance(value, tuple) else [value]


def assert_same_bits(results, wanted):
    """`wanted` is the daemon's, in which a shape is a list and a prim a number."""
    assert len(results) == len(leaves(wanted))
    for got, want in zip(results, leaves(wanted), strict=True):
        want = want if isinstance(want, np.ndarray) else np.array(want, got.dtype)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert got.tobytes() == want.tobytes(), (got, want)
