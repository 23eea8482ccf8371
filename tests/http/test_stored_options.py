"""A stored `assume` holds for what a run's own `shapes` put in the place of its symbols."""

import pytest

PAIR = "fn main(x: float32[n], y: float32[n]) { return concat((x, y)) }"
MATRIX = "fn main(x: float32[rows, columns]) { return sum(x) }"


def store(client, program, assume, **options):
    return client.post("/v1/models", {"module": program, "assume": [assume]} | options).ok()["id"]


def run(client, model_id, shapes, **inputs):
    return client.post("/v1/run", {"model": model_id, "shapes": shapes, "inputs": inputs})


@pytest.mark.parametrize("extent", ["SIZE", "m", "n"])
def test_the_replacement_is_checked(client, extent):
    program = "fn main(x: float32[k]) { return sum(x) }"
    model_id = store(client, program, "n <= 4", shapes={"x": "float32[n]"})

    def run_with(size):
        shape = f"float32[{extent.replace('SIZE', str(size))}]"
        return run(client, model_id, {"x": shape}, x=[1] * size)

    assert run_with(4).ok()["result"]["data"] == [4]
    assert "n <= 4" in run_with(5).error(422, "assumption-violated")["message"]


def test_a_symbol_is_known_by_its_place_and_not_its_name(client):
    model_id = store(client, MATRIX, "rows <= 1")
    swapped = {"x": "float32[columns, rows]"}
    run(client, model_id, swapped, x=[[1, 2]]).ok()
    run(client, model_id, swapped, x=[[1], [2]]).error(422, "assumption-violated")


def test_each_place_of_a_symbol_is_checked(client):
    model_id = store(client, PAIR, "n <= 2")
    shapes = {"x": "float32[m]"}
    run(client, model_id, shapes, x=[1], y=[1, 2]).ok()
    run(client, model_id, shapes, x=[1, 2, 3], y=[1]).error(422, "assumption-violated")
    run(client, model_id, shapes, x=[1], y=[1, 2, 3]).error(422, "assumption-violated")


def test_another_rank_leaves_nothing_to_check(client):
    reply = run(client, store(client, MATRIX, "rows <= 1"), {"x": "float32[2]"}, x=[1, 2])
    assert "another rank" in reply.error(422)["message"]
