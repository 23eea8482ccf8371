"""A state is changed by whole runs that succeed, one at a time, and within its limits."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from stateful import CARRY, FOREVER, JOURNAL, State, entry, store


def started_journal(daemon):
    state = State.of(daemon.client())
    state.add(1, 2)
    return state


def assert_unharmed(state):
    assert (state.describe()["step"], state.contents()) == (1, [1, 1])
    assert state.add(3) == 5


def begin_endless_run(daemon, state):
    """Its append is done once the state's memory has grown."""
    before = daemon.metric("relaxd_states_bytes")
    caller = daemon.client().send("POST", "/v1/run", state.request(entry(9, 4096, rounds=FOREVER)))
    wait_until(lambda: daemon.metric("relaxd_states_bytes") > before)
    return caller


@pytest.mark.parametrize(
    ("inputs", "options", "status"),
    [
        (entry(9, 3, index=5), {}, 422),
        (entry(9, 3, rounds=FOREVER), {"timeout_ms": 50}, 504),
        (entry(9) | {"x": [[[9] * 4]] * 2}, {}, 422),
        (entry(9), {"outputs": ["total[1]"]}, 422),
    ],
)
def test_a_run_that_fails(daemon, inputs, options, status):
    state = started_journal(daemon)
    state.post(inputs, **options).error(status)
    assert_unharmed(state)


def test_a_reply_that_cannot_be_written(start_daemon):
    state = started_journal(start_daemon("--max-reply-bytes", 2000))
    state.post(entry(9, 1000), watch=["present"]).error(422)
    assert_unharmed(state)


def test_a_worker_that_dies(start_daemon):
    daemon = start_daemon()
    state = started_journal(daemon)
    caller = begin_endless_run(daemon, state)
    for pid in daemon.workers():
        os.kill(pid, signal.SIGKILL)
    caller.receive().error(500, "worker-crashed")
    assert_unharmed(state)


def test_a_client_that_leaves(start_daemon):
    daemon = start_daemon()
    state = started_journal(daemon)
    begin_endless_run(daemon, state).close()
    assert_unharmed(state)


def test_a_client_that_leaves_just_before_its_reply(start_daemon):
    daemon = start_daemon()
    state = started_journal(daemon)
    with daemon.frozen():
        caller = daemon.client().send("POST", "/v1/run", state.request(entry(9)))
        daemon.await_metric("relaxd_workers_busy", 1)
        caller.close()
    daemon.await_metric("relaxd_workers_busy", 0)
    assert_unharmed(state)


def test_runs_on_one_state_take_turns(start_daemon):
    daemon = start_daemon("--workers", 3)
    state = State.of(daemon.client())

    def append(value):
        client = daemon.client()
        request = state.request(entry(value, rounds=2000))
        return [(client.post("/v1/run", request).ok()["step"], value) for _ in range(10)]

    with ThreadPoolExecutor(6) as threads:
        taken = sorted(pair for own in threads.map(append, range(6)) for pair in own)
    assert [step for step, _ in taken] == list(range(1, 61))
    assert state.contents() == [value for _, value in taken]


def test_a_run_that_waits_for_its_state_holds_no_worker(start_daemon):
    daemon = start_daemon("--workers", 2)
    state, other = started_journal(daemon), started_journal(daemon)
    holder = begin_endless_run(daemon, state)
    waiter = daemon.client().send("POST", "/v1/run", state.request(entry(3)))
    state.post(entry(4), timeout_ms=100).error(504, "timeout")
    assert other.add(1) == 3
    holder.close()
    assert waiter.receive().ok()["step"] == 2
    assert state.contents() == [1, 1, 3]


def test_deleting_a_state_that_is_in_use(start_daemon):
    daemon = start_daemon("--workers", 2)
    state = started_journal(daemon)
    holder = begin_endless_run(daemon, state)
    waiter = daemon.client().send("POST", "/v1/run", state.request(entry(3)))
    state.client.delete(state.path).ok()
    waiter.receive().error(404, "unknown-state")
    holder.close()
    daemon.await_metric("relaxd_states", 0)
    daemon.await_metric("relaxd_states_bytes", 0)


def test_the_count_of_states(start_daemon):
    daemon = start_daemon("--max-states", 2)
    client = daemon.client()
    first, _ = State.of(client), State.of(client)
    for request in ({"model": store(client, JOURNAL), "carry": CARRY}, {"state": first.id}):
        refusal = client.post("/v1/states", request).error(503, "too-many-states")
        assert "--max-states" in refusal["message"]
    assert daemon.metric("relaxd_states_refused_total") == 2
    client.delete(first.path).ok()
    assert State.of(client).add(1) == 1


def test_the_size_of_one_state(start_daemon):
    state = State.of(start_daemon("--max-state-bytes", 160).client())
    state.add(1, 9)
    assert "--max-state-bytes" in state.post(entry(1, 2)).error(422, "limit-exceeded")["message"]
    assert state.add(1) == 10


def test_the_size_of_all_states(start_daemon):
    daemon = start_daemon("--max-all-states-bytes", "1M")
    large, small = started_journal(daemon), started_journal(daemon)
    large.add(1, 40_000)
    assert 640_000 < daemon.metric("relaxd_states_bytes") < 1 << 20
    refusal = small.post(entry(1, 40_000)).error(503, "states-full")
    assert "--max-all-states-bytes" in refusal["message"]
    large.client.delete(large.path).ok()
    assert small.add(1, 40_000) == 40_002


def test_an_idle_state_expires(start_daemon):
    daemon = start_daemon("--state-idle-seconds", 1)
    state = State.of(daemon.client())
    daemon.await_metric("relaxd_states_expired_total", 1)
    assert "--state-idle-seconds" in state.post(entry(1)).error(404, "unknown-state")["message"]
    assert daemon.metric("relaxd_states_bytes") == 0
