"""Times a decoder on a state, over HTTP, against ONNX Runtime in this process.

docs/states.md explains the figures.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from bench import print_row
from decoders import Grouped, Plain, Sizes
from forms import in_form
from harness import temporary_daemon
from rivals import ERROR_OVER_PEERS, relative_error
from stateful import State, store
from subjects import Inputs, open_peer, timed
from tensors import decode, encode

Step = Callable[[Inputs], np.ndarray]
TOKENS = 16
CARRY = {"present.*": "past.*"}


def our_step(state: State) -> Step:
    def step(inputs: Inputs) -> np.ndarray:
        request = state.request(
            {k: encode(v) for k, v in inputs.items()}, outputs=["logits[0, -1]"]
        )
        return np.asarray(decode(state.client.post("/v1/run", json.dumps(request)).ok()["result"]))

    return step


def peer_step(peer: Any, sizes: Sizes) -> Step:
    names = [output.name.replace("present", "past") for output in peer.get_outputs()[1:]]
    cache = dict.fromkeys(names, np.zeros((1, sizes.key_heads, 0, sizes.head), np.float32))

    def step(inputs: Inputs) -> np.ndarray:
        logits, *present = peer.run(None, inputs | cache)
        cache.update(zip(names, present))
        return np.asarray(logits[0, -1])

    return step


def write_tokens(step: Step, context: int) -> tuple[float, float, np.ndarray]:
    """The milliseconds of the prompt, the median of the tokens after it, and the last logits."""
    time.sleep(0.05)  # for the other side's threads to stop spinning
    tokens, times = np.random.default_rng(0).integers(0, 1000, (1, context + TOKENS)), []
    ends = range(context, context + TOKENS + 1)
    for first, end in zip([0, *ends], ends):
        inputs = {"input_ids": tokens[:, first:end], "attention_mask": np.ones((1, end), np.int64)}
        milliseconds, logits = timed(step, inputs)
        times.append(milliseconds)
    return times[0], statistics.median(times[1:]), logits


def measure(
    given: argparse.Namespace, name: str, original: bytes, form: str, sizes: Sizes
) -> list[float]:
    model = in_form(original, form)
    peer, reference, ratios = open_peer(model, given.threads), open_peer(original, 2), []
    with temporary_daemon(given.relaxd, "--threads", given.threads, "--workers", 1) as daemon:
        client = daemon.client()
        stored = store(client, model)
        for context in given.contexts:
            ours, theirs = [], []
            for _ in range(given.rounds):
                state = State(client, model=stored, carry=CARRY)
                ours.append(write_tokens(our_step(state), context))
                theirs.append(write_tokens(peer_step(peer, sizes), context))
                client.delete(state.path).ok()
            exact = write_tokens(peer_step(reference, sizes), context)[2]
            error, peer_error = (relative_error(side[0][2], exact) for side in (ours, theirs))
            assert error <= ERROR_OVER_PEERS * peer_error + 1e-4, "the logits differ"
            cells: list[float] = []
            for phase in (0, 1):
                own, other = (min(float(x[phase]) for x in side) for side in (ours, theirs))
                cells += [own, other, own / other]
                ratios.append(own / other)
            print_row(name, str(context), *cells)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", type=Path, default=Path("build/relaxd"))
    parser.add_argument("--contexts", type=int, nargs="+", default=[16, 1000])
    for name, default in (("threads", 1), ("rounds", 2), ("layers", Sizes.layers)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    sizes = Sizes(layers=given.layers)
    print(f"Milliseconds of a decoder against ONNX Runtime: {given.threads} thread(s)")
    print_row("", "context", "prompt", "peer", "ratio", "token", "peer", "ratio")
    models = {spelling.__name__.lower(): spelling(sizes).build() for spelling in (Plain, Grouped)}
    for form in ("float32", "dynamic-int8", "int4"):
        ratios = []
        for name, model in models.items():
            ratios += measure(given, name, model, form, sizes)
        mean = statistics.geometric_mean(ratios)
        print(f"{form}: geometric mean {mean:.2f}, worst {max(ratios):.2f}\n")


if __name__ == "__main__":
    main()
