"""Reads the manual's fenced blocks, and follows them as a reader would."""

import contextlib
import io
import os
import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT
from shell import paste

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *(```|~~~)([^\n]*)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)
FAILURE = re.compile(r'\berror\[|"ok": ?false')
STARTS_A_DAEMON = re.compile(r"^(?:build/)?relaxd (.*)\n\Z", re.MULTILINE)


@dataclass
class Example:
    """A block, with the `text` block right after it, whose lines its output must hold."""

    page: str
    line: int
    language: str
    code: str
    shown: str = ""

    def __str__(self):
        return f"{self.page}:{self.line}"

    def expect(self, printed):
        report = f"{self}\n{self.code}\n{printed}"
        assert bool(FAILURE.search(printed)) == bool(FAILURE.search(self.shown)), report
        for line in self.shown.splitlines():
            assert line in printed, f"{line}\nis not printed by {report}"


def examples(page):
    text, found = (ROOT / page).read_text(), []
    for block in FENCED.finditer(text):
        _, language, code = block.groups()
        if language == "text" and found and not found[-1].shown:
            found[-1].shown = code
        else:
            found.append(Example(page, text.count("\n", 0, block.start()) + 1, language, code))
    return found


def example_with(page, phrase):
    (found,) = (example for example in examples(page) if phrase in example.code)
    return found


class Reader:
    """One folder, one daemon at a time, and the variables of one Python session."""

    def __init__(self, start_daemon, relaxd, folder, sanitized=False):
        self.start_daemon, self.folder, self.sanitized = start_daemon, folder, sanitized
        self.build = relaxd.parent
        self.daemon = start_daemon()
        self.names = {}
        (folder / "build").symlink_to(self.build)
        for name in "include", "clients":
            (folder / name).symlink_to(ROOT / name)

    def follow(self, example):
        ways = {"sh": self.paste, "python": self.python, "c": self.compile}
        ways |= {"json": self.post, "": self.post}
        assert example.language in ways, f"no test runs the block at {example}"
        example.expect(ways[example.language](example.code))

    def with_our_port(self, code):
        return code.replace("localhost:8080", f"localhost:{self.daemon.port}")

    def paste(self, commands):
        """A last line that starts a daemon gives the one that later examples talk to."""
        commands = self.with_our_port(commands)
        start = STARTS_A_DAEMON.search(commands)
        path = f"{self.build}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        # Optimizing an export would take most of these tests' time.
        variables = {"RELAXCTL_URL": self.daemon.url, "PATH": path, "CFLAGS": "-O0"}
        printed = paste(commands[: start and start.start()], self.folder, **variables)
        if start:
            self.restart(shlex.split(start[1]))
        return printed

    def restart(self, flags):
        has_python = (self.build / "plugins/python.so").exists() and not self.sanitized
        if "python.so" in " ".join(flags) and not has_python:
            pytest.skip("needs CPython's headers, and a daemon that does not look for leaks")
        packages = {"PYTHONPATH": sysconfig.get_path("purelib")}
        self.daemon = self.start_daemon(*flags, cwd=self.folder, env=packages)

    def python(self, code):
        # Diagnostics quote the file that built a module, so each example has its own.
        source = self.folder / f"example{len(list(self.folder.glob('example*.py')))}.py"
        source.write_text(code)
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(io.StringIO()) as printed,
        ):
            patch.chdir(self.folder)
            patch.setenv("RELAXD_URL", self.daemon.url)
            exec(compile(self.with_our_port(code), source, "exec"), self.names)
            for test in re.findall(r"^def (test_\w+)", code, re.MULTILINE):
                self.names[test]()
        return printed.getvalue()

    def compile(self, program):
        (self.folder / "example.c").write_text(program)
        flags = "-Wall -Werror" + " -fsanitize=address,undefined" * self.sanitized
        build = f"cc {flags} -Iinclude example.c -Lbuild -lrelax -o example"
        return self.paste(f"{build} && LD_LIBRARY_PATH=build ./example")

    def post(self, module):
        """Checks a module, and runs it unless that fails."""
        client = self.daemon.client()
        checked = client.post("/v1/infer?format=text", module.encode())
        if checked.status != 200:
            return checked.text
        return checked.text + client.post("/v1/run?format=text&inputs=random", module.encode()).text

    def close(self):
        if "client" in self.names:
            self.names["client"].close()
