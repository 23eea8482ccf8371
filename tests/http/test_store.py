"""Stored models: names, conditions, durability, damage, limits and sharing."""

import hashlib
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import clean_environment, is_running, refusal, wait_until
from samples import adder, heavy_adder, run_of


def result_of(client, model):
    return client.post("/v1/run", run_of(model)).ok()["result"]["data"][0]


def listed(client):
    return {model["id"]: model["names"] for model in client.get("/v1/models").ok()["models"]}


def files(daemon, part):
    return sorted(path.name for path in (daemon.store / part).iterdir())


def test_life_of_a_model(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    upload = client.post("/v1/models", adder(1))
    model = upload.ok()["id"]
    assert upload.headers["ETag"] == f'"{model}"'
    assert hashlib.sha256((daemon.store / "models" / model).read_bytes()).hexdigest() == model
    assert client.post("/v1/models", adder(1)).ok()["id"] == model
    assert client.get(f"/v1/models/{model}").ok()["id"] == model
    assert listed(client) == {model: []}
    assert result_of(client, model) == 2

    client.delete(f"/v1/models/{model}").ok()
    assert listed(client) == {}
    client.post("/v1/run", run_of(model)).error(404, "unknown-model")
    client.get(f"/v1/models/{model}").error(404, "unknown-model")
    client.delete(f"/v1/models/{model}").error(404, "unknown-model")


def test_names_move_and_hold_their_model(start_daemon):
    client = start_daemon().client()
    old = client.put("/v1/models/a", adder(1)).ok()["id"]
    new = client.put("/v1/models/a", adder(2)).ok()["id"]
    client.put("/v1/models/b.v-2_", adder(2)).ok()
    assert listed(client) == {old: [], new: ["a", "b.v-2_"]}
    assert f"{new}" in client.get("/v1/models?format=text").text
    assert client.get("/v1/models/a").headers["ETag"] == f'"{new}"'
    run = client.post("/v1/run", run_of("a")).ok()
    assert (run["id"], run["result"]["data"]) == (new, [3])

    client.delete("/v1/models/b.v-2_").ok()
    assert "'a'" in client.delete(f"/v1/models/{new}").error(409, "model-in-use")["message"]
    client.delete("/v1/models/a").ok()
    client.delete(f"/v1/models/{new}").ok()


def test_a_name_can_move_back_without_an_upload(start_daemon):
    client = start_daemon().client()
    old = client.put("/v1/models/a", adder(1)).ok()["id"]
    client.put("/v1/models/a", adder(2)).ok()
    assert client.put("/v1/models/a", {"model": old}).ok()["id"] == old
    assert result_of(client, "a") == 2


def test_conditions(start_daemon):
    client = start_daemon().client()
    client.put("/v1/models/a", adder(1), {"If-Match": "*"}).error(412, "precondition-failed")
    first = client.put("/v1/models/a", adder(1), {"If-None-Match": "*"})
    tag = first.headers["ETag"]
    client.put("/v1/models/a", adder(2), {"If-None-Match": "*"}).error(412)
    client.put("/v1/models/a", adder(2), {"If-Match": '"other"'}).error(412)
    assert listed(client) == {first.ok()["id"]: ["a"]}
    client.put("/v1/models/a", adder(2), {"If-Match": f'"other", {tag}'}).ok()
    client.delete("/v1/models/a", {"If-Match": tag}).error(412)
    assert result_of(client, "a") == 3


def test_a_model_with_errors_is_not_stored(start_daemon):
    client = start_daemon().client()
    client.put("/v1/models/a", adder("undefined")).error(422)
    assert listed(client) == {}


@pytest.mark.parametrize(
    "name",
    ["..", ".", "../format", "..%2Flock", "%2Ftmp%2Fa", "a/b", "a%00b", "a%0Ab", "%C3%A9", "-a"]
    + ["a" * 129, "a" * 3000, "0" * 64],
    ids=lambda name: name[:12],
)
def test_bad_names(daemon, client, name):
    before = sorted(daemon.store.parent.rglob("*"))
    client.put(f"/v1/models/{name}", adder(1)).error(400, "invalid-name")
    client.get(f"/v1/models/{name}").error(404, "unknown-model")
    client.delete(f"/v1/models/{name}").error(404, "unknown-model")
    client.post("/v1/run", run_of(name)).error(404, "unknown-model")
    assert sorted(daemon.store.parent.rglob("*")) == before


def test_daemons_share_a_store_and_one_conditional_put_wins(start_daemon):
    first = start_daemon("--workers", 2)
    second = start_daemon("--workers", 2, store=first.store)
    tag = first.client().put("/v1/models/a", adder(0)).headers["ETag"]
    assert result_of(second.client(), "a") == 1

    def put(amount):
        client = (first, second)[amount % 2].client()
        return client.put("/v1/models/a", adder(amount), {"If-Match": tag}).status

    with ThreadPoolExecutor(8) as threads:
        statuses = list(threads.map(put, range(1, 9)))
    assert sorted(statuses) == [200] + [412] * 7
    winner = 1 + statuses.index(200)
    assert result_of(first.client(), "a") == result_of(second.client(), "a") == 1 + winner


def test_kill_during_an_upload(start_daemon):
    daemon = start_daemon()
    kept = daemon.client().put("/v1/models/kept", adder(1)).ok()["id"]
    daemon.client().send("POST", "/v1/models", heavy_adder(2, 24 << 20))
    while not files(daemon, "drafts") and len(files(daemon, "models")) == 1:
        pass
    workers = daemon.workers()
    daemon.process.kill()
    wait_until(lambda: not any(is_running(pid) for pid in workers))

    client = start_daemon(store=daemon.store).client()
    assert files(daemon, "drafts") == []
    assert listed(client)[kept] == ["kept"]
    for path in (daemon.store / "models").iterdir():
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name


def test_a_write_that_fails_leaves_nothing(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    kept = client.post("/v1/models", adder(1)).ok()["id"]
    resource.prlimit(daemon.workers()[0], resource.RLIMIT_FSIZE, (100_000, 100_000))
    client.put("/v1/models/large", heavy_adder(1, 400_000)).error(507, "store-full")
    assert (files(daemon, "models"), files(daemon, "drafts")) == ([kept], [])
    assert result_of(client, kept) == 2


def test_store_limit(start_daemon, client):
    model = client.post("/v1/models", adder(1)).ok()["id"]
    size = next(m["size"] for m in client.get("/v1/models").ok()["models"] if m["id"] == model)

    error = start_daemon("--max-store-bytes", size - 1).client().post("/v1/models", adder(1))
    assert "--max-store-bytes" in error.error(507, "store-full")["message"]
    exact = start_daemon("--max-store-bytes", size).client()
    exact.post("/v1/models", adder(1)).ok()
    exact.put("/v1/models/again", adder(1)).ok()
    exact.post("/v1/models", adder(2)).error(507)


@pytest.mark.parametrize("damage", [lambda b: b[:-1] + b"?", lambda b: b[:5], lambda b: b""])
def test_damage_is_reported_and_an_upload_mends_it(start_daemon, damage):
    writer = start_daemon()
    model = writer.client().post("/v1/models", adder(1)).ok()["id"]
    writer.stop()
    path = writer.store / "models" / model
    path.write_bytes(damage(path.read_bytes()))

    client = start_daemon(store=writer.store).client()
    assert model in client.post("/v1/run", run_of(model)).error(500, "store-damaged")["message"]
    client.post("/v1/models", adder(1)).ok()
    assert result_of(client, model) == 2


def test_a_damaged_name(start_daemon):
    daemon = start_daemon()
    (daemon.store / "names/a").write_text("../format\n")
    daemon.client().get("/v1/models/a").error(500, "store-damaged")
    daemon.client().delete("/v1/models/a").ok()


def test_a_later_format_is_refused_untouched(relaxd, tmp_path):
    (tmp_path / "format").write_text("relaxd store 2\n")
    assert "relaxd store 2" in refusal(relaxd, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["format"]


def test_default_store(relaxd, tmp_path):
    env = clean_environment({"HOME": str(tmp_path), "XDG_DATA_HOME": ""})
    with subprocess.Popen([relaxd, "--port", "0"], env=env, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert (tmp_path / ".local/share/relaxd/format").read_text() == "relaxd store 1\n"
