"""HAProxy, with deploy/haproxy.cfg, sends each request for a state or a sequence to its replica.

Usage: sticky_states.py RELAXD
"""

import contextlib
import sys
import tempfile

from harness import Client
from rolling_restart import REPLICAS, start_haproxy, start_replica
from stateful import JOURNAL, State, entry, infer_in_sequence

CONVERSATIONS = 24
LONG = 5000  # rows, which are more than HAProxy's buffer holds


def replica_of(state):
    return state.id.partition(".")[0]


def check_states(client):
    states = [State(client, model="journal") for _ in range(CONVERSATIONS)]
    assert len(set(map(replica_of, states))) == REPLICAS
    for value, state in enumerate(states):
        assert (state.add(value), state.add(1, LONG)) == (value, value + LONG)
        client.post(f"/v1/run?state={state.id}", {"inputs": entry(0, LONG)}).ok()
        copy = State(client, state=state.id)
        assert replica_of(copy) == replica_of(state) and copy.describe()["step"] == 3
        client.delete(copy.path).ok()
    return states


def check_sequences(client, replicas):
    before = [replica.metric("relaxd_states") for replica in replicas]
    names = [*range(1, CONVERSATIONS), *(f"user-{i}" for i in range(CONVERSATIONS))]
    for turn in range(3):
        for name in names:
            reply = infer_in_sequence(
                client, "journal", 1, sequence_id=name, sequence_start=turn == 0
            )
            assert reply.json["outputs"][0]["data"][0] == turn + 1
    assert all(replica.metric("relaxd_states") > old for replica, old in zip(replicas, before))


def main(relaxd):
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        replicas = [start_replica(stack, relaxd, store) for _ in range(REPLICAS)]
        client = stack.enter_context(contextlib.closing(Client(start_haproxy(stack, replicas))))
        client.put("/v1/models/journal?carry=present:past", JOURNAL).ok()
        states = check_states(client)
        check_sequences(client, replicas)
        # Another HAProxy, as after a reload, knows as much.
        other = stack.enter_context(contextlib.closing(Client(start_haproxy(stack, replicas))))
        for state in states:
            other.delete(state.path).ok()
    print(f"{len(states)} states, and their copies and sequences, found their replicas")


if __name__ == "__main__":
    main(*sys.argv[1:])
