"""Fixtures for tests against a real daemon. Most tests need only `client`."""

import contextlib
import importlib
import os
import runpy
from pathlib import Path

import pytest
from cli import Relaxctl
from exported import Export, archive_of
from harness import ROOT, Client, Daemon


def pytest_addoption(parser):
    parser.addoption("--relaxd", default=ROOT / "build/relaxd", help="the daemon to test")
    parser.addoption("--record", type=Path, help="a folder that gets each body, to seed fuzzing")


def pytest_configure(config):
    # Every step of every run is held to the memory that its primitive states. Benchmarks, which
    # share the harness, do without.
    os.environ["RELAX_AUDIT"] = "1"
    Client.recordings = config.getoption("--record")
    if Client.recordings:
        Client.recordings.mkdir(parents=True, exist_ok=True)


def pytest_sessionstart():
    """Tests import the Python client from the checkout, so its generated part must be current."""
    runpy.run_path(str(ROOT / "clients/python/generate_operators.py"), run_name="__main__")


@pytest.fixture(scope="session")
def relaxd(request):
    """The path of the program."""
    return Path(request.config.getoption("--relaxd")).resolve()


@pytest.fixture(scope="session")
def sanitized(relaxd):
    """Whether the program was built with AddressSanitizer, whose workers are not confined."""
    return b"__asan_init" in relaxd.read_bytes()


@pytest.fixture(scope="session")
def daemon(relaxd, tmp_path_factory):
    """One daemon for all the tests that do not disturb it."""
    running = Daemon(relaxd, tmp_path_factory.mktemp("daemon"), "--workers", 2, "--threads", 2)
    yield running
    running.stop()


@pytest.fixture
def client(daemon):
    with contextlib.closing(Client(daemon.url)) as connection:
        yield connection


@pytest.fixture
def python_client(daemon):
    with importlib.import_module("relaxd").Client(daemon.url) as connection:
        yield connection


@pytest.fixture
def start_daemon(relaxd, tmp_path_factory):
    """Starts daemons of the test's own, with one worker unless the flags say otherwise."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            directory = tmp_path_factory.mktemp("daemon")
            running = Daemon(relaxd, directory, "--workers", 1, *flags, **options)
            stack.callback(running.stop)
            return running

        yield start


@pytest.fixture
def relaxctl(relaxd, daemon, tmp_path):
    """The command-line client that was built with the daemon."""
    return Relaxctl(relaxd.with_name("relaxctl"), tmp_path, daemon.url)


@pytest.fixture
def export(client, relaxd, sanitized, tmp_path_factory):
    """Exports a module with some options, and unpacks it, ready to `make`."""

    def unpacked(module, **options):
        archive = archive_of(client, {"module": module, **options})
        return Export(archive, tmp_path_factory.mktemp("export"), relaxd, sanitized)

    return unpacked
