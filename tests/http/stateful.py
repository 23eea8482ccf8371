"""Small models that carry tensors from run to run, and a client's view of a state."""

import numpy as np
from onnx_graphs import model
from tensors import decode, encode

CARRY = {"present*": "past*"}
# The sum of all rows so far. An index past the table fails the run after the append, and `rounds`
# makes it slow there.
JOURNAL = model(
    """(float[b, n, 4] x, float[b, p, 4] past, int64 index, int64 rounds)
        => (float[b, 4] total, float[b, q, 4] present) {
        present = Concat<axis = 1>(past, x)
        sum = ReduceSum<keepdims = 0>(present, one)
        looped = Loop(rounds, , sum) <body = body (int64 i, bool on, float[b, 4] before)
            => (bool still, float[b, 4] after) { still = Identity(on) after = Abs(before) }>
        zero = Gather(table, index)
        total = Add(looped, zero)
    }""",
    one=[1],
    table=np.zeros(1, np.float32),
).SerializeToString()
FOREVER = 1 << 60


def rows(value, count=1):
    return np.full((1, count, 4), value, np.float32)


def entry(value, count=1, index=0, rounds=0):
    """The inputs of a run of the journal."""
    return {"x": encode(rows(value, count)), "index": index, "rounds": rounds}


def store(client, content):
    return client.post("/v1/models", content).ok()["id"]


def infer_in_sequence(client, name, value, **parameters):
    inputs = [{"name": "x", "datatype": "FP32", "shape": [1, 1, 4], "data": [value] * 4}]
    inputs += [
        {"name": n, "datatype": "INT64", "shape": [], "data": [0]} for n in ("index", "rounds")
    ]
    return client.post(f"/v2/models/{name}/infer", {"inputs": inputs, "parameters": parameters})


class State:
    def __init__(self, client, **request):
        self.client = client
        self.id = client.post("/v1/states", request).ok()["state"]
        self.path = f"/v1/states/{self.id}"

    @classmethod
    def of(cls, client, content=JOURNAL, carry=CARRY, **options):
        return cls(client, model=store(client, content), carry=carry, **options)

    def request(self, inputs, **options):
        return {"state": self.id, "inputs": inputs, "encoding": "base64", **options}

    def post(self, inputs, **options):
        return self.client.post("/v1/run", self.request(inputs, **options))

    def run(self, inputs, **options):
        return decode(self.post(inputs, **options).ok()["result"])

    def add(self, value, count=1):
        """Appends to a journal, and gives its total."""
        return self.run(entry(value, count))[0, 0]

    def contents(self):
        """A journal's rows, by way of a copy, so that its step stays."""
        copy = State(self.client, state=self.id)
        held = copy.run(entry(0, 0), outputs=["present[0, :, 0]"]).tolist()
        self.client.delete(copy.path).ok()
        return held

    def describe(self):
        return self.client.get(self.path).ok()
