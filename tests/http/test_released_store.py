"""A store that the first release wrote opens whole. stored_by_release/ is never written again: it
is what users have on their disks."""

import shutil
from pathlib import Path

import pytest
from large_models import with_external_data
from samples import adder, run_of
from test_absent_weights import is_ready
from test_bodies import form

WRITTEN = Path(__file__).with_name("stored_by_release")
NAMES = {path.name: path.read_text().strip() for path in (WRITTEN / "names").iterdir()}


@pytest.fixture
def client(start_daemon, tmp_path):
    return start_daemon(store=shutil.copytree(WRITTEN, tmp_path / "store")).client()


def result_of(client, name, values=(1.0,)):
    return client.post("/v1/run", run_of(name, values)).ok()["result"]["data"]


def test_every_model_and_name_is_there(client):
    listed = client.get("/v1/models").ok()["models"]
    assert {x["id"] for x in listed} == {path.name for path in (WRITTEN / "models").iterdir()}
    assert {name: x["id"] for x in listed for name in x["names"]} == NAMES
    for model in listed:
        client.get(f"/v1/models/{model['id']}").ok()
    assert {name for name in NAMES if not is_ready(client, name)} == {"bare"}


def test_they_run_as_they_did(client):
    assert result_of(client, "module") == result_of(client, "module-too") == [8]
    assert result_of(client, "external") == [31]
    assert result_of(client, "options", [1, 2]) == [3, 6]
    client.post("/v1/run", run_of("options", [1] * 5)).error(422, "assumption-violated")
    client.post("/v1/run", run_of("bare")).error(422, "weights-absent")
    _, files = with_external_data(**{"a.bin": 1, "b.bin": 2})
    reply = client.post("/v1/run", form({"request": run_of("bare")} | files))
    assert reply.ok()["result"]["data"] == [4]


def test_it_can_be_changed(client):
    assert client.post("/v1/models", adder(7)).ok()["id"] == NAMES["module"]
    client.put("/v1/models/options", {"model": NAMES["external"]}).ok()
    client.delete(f"/v1/models/{NAMES['options']}").ok()
    assert result_of(client, "options") == [31]
