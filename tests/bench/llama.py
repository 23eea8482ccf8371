"""A trained decoder's tokens over HTTP, against llama.cpp. Usage: llama.py RELAXD FOLDER

llama.mk fills the folder, and docs/performance.md explains the figures.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from bench import print_row
from decode import TOKENS, our_step, write_tokens
from harness import temporary_daemon
from stateful import State, store
from subjects import fastest

# The most of llama.cpp's time that a token may take, by context.
TARGETS = {16: 1.0, 1000: 0.8}
ROUNDS = 3


def bytes_a_millisecond() -> float:
    """OpenBLAS reads a matrix in several streams, which one core does faster than a single one."""
    matrix = np.ones((4096, 16384), np.float32)
    return matrix.nbytes / fastest(10, np.matmul, matrix, matrix[0].copy())


def peer_milliseconds(folder: Path, context: int) -> float:
    flags = f"--threads 1 --n-prompt 0 --n-gen {TOKENS} --n-depth {context} -r 3 --output json"
    command = [folder / "bin/llama-bench", "--model", folder / "q4_0.gguf", *flags.split()]
    (report,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return float(statistics.median(report["samples_ns"]) / TOKENS / 1e6)


def main(relaxd: str, folder: Path) -> None:
    model = onnx.load(folder / "int4/model.onnx")
    weights = sum(len(x.raw_data) for x in model.graph.initializer if "_cache" not in x.name)
    bandwidth = bytes_a_millisecond()
    print(f"Milliseconds of a token on one thread. Memory delivers {bandwidth / 1e6:.1f} GB/s.")
    print_row("", "relaxd", "llama.cpp", "ratio", "target", "bandwidth")
    with temporary_daemon(relaxd, "--threads", 1, "--workers", 1) as daemon:
        stored = store(daemon.client(), model.SerializeToString())
        for context, target in TARGETS.items():
            ours, theirs = [], []
            for _ in range(ROUNDS):
                state = State(
                    daemon.client(), model=stored, carry={"present.*": "past_key_values.*"}
                )
                ours.append(write_tokens(our_step(state), context)[1])
                cache = state.client.get(state.path).ok()["bytes"]
                state.client.delete(state.path).ok()
                theirs.append(peer_milliseconds(folder, context))
            own, other = statistics.median(ours), statistics.median(theirs)
            share = (weights + cache) / own / bandwidth
            print_row(f"context {context}", own, other, own / other, target, share)
    print()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
