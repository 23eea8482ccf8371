"""What a state carries, and how it is made, copied and ended."""

import re

import numpy as np
import onnx_graphs
import pytest
from limits import assert_boundary
from onnx_graphs import model
from stateful import CARRY, JOURNAL, State, entry, infer_in_sequence, rows, store
from tensors import decode, encode, let, module


def test_outputs_become_the_next_inputs(client):
    state = State.of(client)
    assert [state.add(1, 3), state.add(2), state.add(5, 0), state.add(4, 2)] == [3, 5, 5, 13]
    assert state.contents() == [1, 1, 1, 2, 4, 4]
    assert (state.describe()["step"], state.describe()["bytes"]) == (4, 6 * 4 * 4)


def test_a_batch_grows_along_an_inner_axis(client):
    state, pieces = State.of(client), []
    for count in (2, 1, 700, 1):
        pieces.append(np.random.default_rng(count).random((3, count, 4), np.float32))
        got = state.run(entry(0) | {"x": encode(pieces[-1])}, outputs=["present"])
        np.testing.assert_array_equal(got, np.concatenate(pieces, 1))


def test_an_append_copies_nothing(start_daemon):
    """A copy would be a tensor of the run, and pass its limit."""
    daemon = start_daemon("--max-tensor-bytes", "256K")
    state = State.of(daemon.client())
    assert [state.add(1, 1 << 14) for _ in range(4)][-1] == 1 << 16


def test_a_given_input_takes_the_place_of_the_carried_one(client):
    state = State.of(client)
    assert state.run(entry(1) | {"past": encode(rows(10, 2))})[0, 0] == 21
    assert state.add(2) == 23
    state.run(entry(3) | {"past": encode(rows(7))})
    assert state.contents() == [7, 3]


def test_tensors_that_are_replaced_or_swapped(client):
    graph = model("""(float[n] x, float[n] a, float[n] b) => (float[n] next_a, float[n] next_b) {
        next_a = Identity(b) sum = Add(a, b) next_b = Add(sum, x) }""")
    state = State.of(client, graph.SerializeToString(), {"next_*": "*"})
    assert state.post({"x": [1, 2]}).ok()["result"] == {"kind": "tuple", "fields": []}
    seen = [state.run({"x": [0, 0]}, outputs=["next_b"]).tolist() for _ in range(5)]
    assert seen == [[n, 2 * n] for n in (1, 2, 3, 5, 8)]


def test_a_training_loop_keeps_its_weights(client):
    body = [let("error", "subtract", "w", "target"), let("half", "multiply", "error", 0.5)]
    body.append(let("better", "subtract", "w", "half"))
    program = module(
        {"w": "float32[2]", "target": "float32[2]"}, body, {"tuple": ["error", "better"]}
    )
    state = State.of(client, program, {"better": "w"})
    errors = [state.run({"target": [8, -16]}).tolist() for _ in range(3)]
    assert errors == [[-8, 16], [-4, 8], [-2, 4]]


@pytest.mark.parametrize(
    ("past", "assume", "shape"),
    [("[n, 2 * n]", [], [3, 6]), ("[n, k]", [], [3, 0]), ("[k, 2]", ["k >= 5"], [5, 2])],
)
def test_first_values_are_zeros_that_fit(client, past, assume, shape):
    params = [{"name": "x", "struct_info": "float32[n]"}]
    params.append({"name": "past", "struct_info": "float32" + past})
    main = {"params": params, "body": [let("present", "add", "past", 1)], "return": "present"}
    state = State.of(client, {"functions": {"main": main}}, {"result": "past"}, assume=assume)
    got = state.run({"x": [0, 0, 0]}, outputs=["result"])
    np.testing.assert_array_equal(got, np.ones(shape, np.float32), strict=True)


def test_copies_branch(client):
    trunk = State.of(client)
    trunk.add(1, 2)
    branch = State(client, state=trunk.id)
    assert (branch.add(10), trunk.add(20), branch.add(1)) == (12, 22, 13)
    client.delete(trunk.path).ok()
    assert branch.contents() == [1, 1, 10, 1]
    assert branch.describe()["step"] == 3


def test_a_step_is_taken_once(client):
    state = State.of(client)
    assert state.post(entry(1), step=0).ok()["step"] == 1
    assert "at step 1" in state.post(entry(1), step=0).error(409, "wrong-step")["message"]
    client.post("/v1/states", {"state": state.id, "step": 5}).error(409, "wrong-step")
    assert state.contents() == [1]


def test_a_state_keeps_its_model(start_daemon):
    client = start_daemon().client()
    first = client.put("/v1/models/moving", JOURNAL).ok()["id"]
    state = State(client, model="moving", carry=CARRY)
    client.put(
        "/v1/models/moving", model("(float x) => (float y) { y = Neg(x) }").SerializeToString()
    ).ok()
    assert state.post(entry(1)).ok()["id"] == state.describe()["id"] == first
    client.delete(f"/v1/models/{first}").error(409, "model-in-use")
    client.delete(state.path).ok()
    client.delete(f"/v1/models/{first}").ok()


def test_a_model_that_was_stored_with_carry(client):
    stored = client.post("/v1/models?carry=present:past&outputs=total[:,0]", JOURNAL).ok()["id"]
    state = State(client, model=stored)
    assert [state.run(entry(2)).tolist() for _ in range(2)] == [[2], [4]]
    alone = {"model": stored, "inputs": entry(1) | {"past": encode(rows(5))}}
    assert decode(client.post("/v1/run", alone).ok()["result"]).tolist() == [6]


def test_an_id_is_a_secret(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    state = State.of(client)
    assert re.fullmatch("[0-9a-f]{32}", state.id) and state.id != State.of(client).id
    client.post(f"/v1/run?state={state.id}", {"inputs": entry(1)}).ok()
    client.get("/v1/states").error(405)
    client.put(state.path, b"").error(405)
    client.get(f"/v1/state/{state.id}").error(404)
    state.describe()
    shown = client.get("/metrics").text + client.get("/v2/models/stats").text
    client.delete(state.path).ok()
    for reply in (client.get(state.path), client.delete(state.path), state.post(entry(1))):
        reply.error(404, "unknown-state")
    daemon.stop()
    log = daemon.log_path.read_text()
    assert "/v1/states/{state}" in log and state.id not in log + shown


@pytest.mark.parametrize(
    ("carry", "status", "words"),
    [
        (None, 400, "nothing is carried"),
        ({"presnt": "past"}, 422, "is no output"),
        ({"past*": "present*"}, 422, "matches no output"),
        ({"present": "pst"}, 422, "no parameter"),
        ({"present*": "past"}, 400, "as many `*`"),
        ({"total": "past"}, 422, "differs"),
        ({"present": "past", "pres*ent": "pa*st"}, 422, "two outputs"),
        ({"present": 1}, 400, "string"),
    ],
)
def test_a_wrong_carry(client, carry, status, words):
    reply = client.post("/v1/states", {"model": store(client, JOURNAL), "carry": carry})
    assert words in reply.error(status)["message"]


@pytest.mark.parametrize(
    "option",
    [{"model": "x"}, {"carry": CARRY}, {"ranks": 2}, {"stop_at": "sum"}, {"step": -1}],
)
def test_options_that_do_not_go_with_a_state(client, option):
    State.of(client).post(entry(1), **option).error(400, "invalid-request")


def test_the_most_carried_tensors(client):
    def ask(count):
        inputs = ", ".join(f"float[1] past{i}" for i in range(count))
        nodes = " ".join(f"present{i} = Neg(past{i})" for i in range(count))
        graph = model(f"({inputs}) => ({inputs.replace('past', 'present')}) {{ {nodes} }}")
        return client.post("/v1/infer", onnx_graphs.envelope(graph, carry=CARRY))

    assert_boundary("RX_MAX_CARRIED", ask)


def test_triton_sequences(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    client.put("/v1/models/journal?carry=present:past", JOURNAL).ok()

    def total(value, **parameters):
        (output,) = infer_in_sequence(client, "journal", value, **parameters).json["outputs"]
        return output["data"][0]

    assert total(1, sequence_id=7, sequence_start=True) == 1
    assert total(10, sequence_id="7", sequence_start=True) == 10
    assert (total(2, sequence_id=7), total(20, sequence_id="7", sequence_end=True)) == (3, 30)
    infer_in_sequence(client, "journal", 1, sequence_id="7").error(404, "unknown-state")
    client.get("/v1/states/journal/7").error(404, "unknown-state")
    assert total(5, sequence_id=7, sequence_start=True) == 5
    assert total(6, sequence_id=8, sequence_start=True, sequence_end=True) == 6
    assert daemon.metric("relaxd_states") == 1
    config = client.get("/v2/models/journal/config").json
    assert "sequence_batching" in config and "past" not in [x["name"] for x in config["input"]]

    client.put("/v1/models/journal", JOURNAL).ok()
    assert total(1, sequence_id=7) == 6
    refused = infer_in_sequence(client, "journal", 1, sequence_id=9, sequence_start=True)
    assert "stored with `carry`" in refused.error(400)["message"]


def test_the_longest_sequence_id(client):
    client.put("/v1/models/long-sequences?carry=present:past", JOURNAL).ok()

    def ask(length):
        flags = {"sequence_id": "s" * length, "sequence_start": True, "sequence_end": True}
        reply = infer_in_sequence(client, "long-sequences", 1, **flags)
        return client.get("/v1/ops") if reply.status == 200 else reply

    assert_boundary("RX_MAX_SEQUENCE_ID_LENGTH", ask, 400)
