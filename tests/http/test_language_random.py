"""The run's seed, as a module may read it."""

from tensors import decode, let, module

PROGRAM = module({}, [let("seed", "random_seed")], "seed")


def seed_of(client, **options):
    request = {"module": PROGRAM, "inputs": {}, "encoding": "base64", **options}
    return decode(client.post("/v1/run", request).ok()["result"]).item()


def test_it_is_the_requests(client):
    assert seed_of(client, seed=12) == 12


def test_without_one_it_changes(client):
    assert seed_of(client) != seed_of(client)
