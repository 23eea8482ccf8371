"""A model without its weights is stored only on request, and is not ready."""

import re
import subprocess

import pytest
from harness import ROOT, clean_environment
from large_models import with_external_data
from samples import adder, run_of
from test_bodies import form, post_form

MODEL, FILES = with_external_data(**{"a.bin": 10, "b.bin": 20})
ALLOW = "?allow=weights-absent"


def is_ready(client, name):
    reply = client.get(f"/v2/models/{name}/ready")
    assert reply.status == (200 if reply.json["ready"] else 503)
    return reply.json["ready"]


def test_the_name_keeps_its_model_and_the_hinted_command_works(start_daemon, tmp_path):
    daemon = start_daemon()
    client = daemon.client()
    working = client.put("/v1/models/prod", adder(1)).ok()["id"]
    error = client.put("/v1/models/prod", MODEL).error(422, "weights-absent")
    assert '"a.bin", "b.bin"' in error["message"]
    assert [model["id"] for model in client.get("/v1/models").ok()["models"]] == [working]

    for name, content in (FILES | {"model.onnx": MODEL}).items():
        (tmp_path / name).write_bytes(content)
    command = re.search("`(curl .*?)`", error["hint"])[1]
    command = command.replace("URL", daemon.url).replace("NAME", "prod")
    subprocess.run([*command.split(), "--fail", "--silent"], cwd=tmp_path, check=True)
    assert client.post("/v1/run", run_of("prod")).ok()["result"]["data"] == [31]
    assert is_ready(client, "prod")


def test_only_the_missing_files_are_named(client):
    reply = post_form(client, "/v1/models", {"module": MODEL, "a.bin": FILES["a.bin"]})
    assert reply.error(422, "weights-absent")["message"].endswith(': "b.bin"')


def test_a_file_name_is_no_part_of_the_command_unless_it_is_plain(client):
    content, _ = with_external_data(**{"$(reboot)": 1})
    assert "reboot" not in client.post("/v1/models", content).error(422, "weights-absent")["hint"]


def test_a_constant_without_data_counts_too(client):
    program = "fn main() { return const(float32[64, 3]) }"
    client.post("/v1/models", program).error(422, "weights-absent")
    assert not is_ready(client, client.post("/v1/models" + ALLOW, program).ok()["id"])


def test_with_consent_it_is_stored_but_not_ready(start_daemon):
    client = start_daemon().client()
    client.put("/v1/models/whole", adder(1)).ok()
    model_id = client.put("/v1/models/bare" + ALLOW, MODEL).ok()["id"]
    assert not is_ready(client, "bare")
    assert client.get("/v2/models/bare").status == 200
    states = {x["name"]: x["state"] for x in client.post("/v2/repository/index", b"").json}
    assert states == {"whole": "READY", "bare": "UNAVAILABLE"}
    only_ready = client.post("/v2/repository/index", {"ready": True}).json
    assert [x["name"] for x in only_ready] == ["whole"]
    client.put("/v1/models/whole", {"model": model_id}).error(422, "weights-absent")


def test_each_run_brings_its_own_weights(client):
    model_id = client.post("/v1/models" + ALLOW, MODEL).ok()["id"]
    for amount in (1, 2):
        _, files = with_external_data(**{"a.bin": amount, "b.bin": 0})
        reply = client.post("/v1/run", form({"request": run_of(model_id)} | files))
        assert reply.ok()["result"]["data"] == [1 + amount]
    client.post("/v1/run", run_of(model_id)).error(422, "weights-absent")


def test_a_strict_push_fails(relaxd, daemon, tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    command = [relaxd.with_name("relaxctl"), "push", "--strict", "--url", daemon.url, "model.onnx"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.returncode != 0 and "a.bin" in ended.stdout + ended.stderr


@pytest.mark.parametrize("files", [FILES, {}], ids=["whole", "bare"])
def test_kserve_is_ready_only_with_the_weights(relaxd, start_daemon, tmp_path, files):
    daemon = start_daemon()
    for name, content in (files | {"model.onnx": MODEL, "config.json": b"{}"}).items():
        (tmp_path / name).write_bytes(content)
    manifest = (ROOT / "deploy/kubernetes/kserve.yaml").read_text().replace("{{.Name}}", "served")
    hook = " ".join(re.search(r"- >-\n(.*?)\n +readinessProbe", manifest, re.DOTALL)[1].split())
    hook = hook.replace("/mnt/models", str(tmp_path)).replace("http://127.0.0.1:8080", daemon.url)
    environment = clean_environment({"RELAXCTL_URL": daemon.url})
    environment["PATH"] = f"{relaxd.parent}:{environment['PATH']}"
    subprocess.run(["sh", "-c", hook], env=environment, check=True)
    probe = re.search(r'path: "?([^",]*)', manifest.partition("readinessProbe")[2])[1]
    assert daemon.client().get(probe).status == (200 if files else 503)
