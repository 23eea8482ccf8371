"""Holds exported models to their targets. docs/export.md explains the figures."""

import argparse
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

import language
import numpy as np
import onnxruntime
import vision
from bench import print_row
from decoders import Grouped, Sizes
from exported import Export, archive_of, assert_same_bits, shell
from forms import in_form
from harness import temporary_daemon
from subjects import Inputs, fastest, make_inputs, open_peer, run_body, timed
from tensors import decode

MOST_CODE_BYTES, MOST_RUN_RATIO, MOST_START_RATIO = 1e6, 1.05, 0.5
PROMPT, RUNS = 32, 7


def decoder_inputs(peer: Any) -> Inputs:
    sizes = Sizes()
    empty = np.zeros((1, sizes.key_heads, 0, sizes.head), np.float32)
    prompt = {"input_ids": np.arange(PROMPT)[None], "attention_mask": np.ones((1, PROMPT), "int64")}
    return {x.name: prompt.get(x.name, empty) for x in peer.get_inputs()}


def stripped_bytes(folder: Path) -> int:
    shell(folder, "strip", "run", "-o", "stripped")
    return (folder / "stripped").stat().st_size


def load_and_run_peer(path: Path, inputs: Inputs) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run(None, inputs)


def measure(given: argparse.Namespace, name: str, model: bytes, folder: Path) -> bool:
    peer = open_peer(model, 1)
    inputs = decoder_inputs(peer) if "decoder" in name else make_inputs(peer, 1, 128)
    with temporary_daemon(given.relaxd, "--threads", 1, "--workers", 1) as daemon:
        client = daemon.client()
        stored = client.post("/v1/models", model)
        model_id = stored.ok()["id"]
        built = Export(archive_of(client, {"model": model_id}), folder).make(flags="-O2")
        body, files = run_body(model_id, inputs), built.save(list(inputs.values()))
        client = daemon.client()  # the first may have been idle for too long
        own, served = [], []
        for _ in range(given.rounds):
            replies = [client.post("/v1/run", body).ok() for _ in range(RUNS)]
            served.append(statistics.median(x["timing"]["run_ms"] for x in replies))
            own.append(float(re.split(r"\s", shell(folder, "./run", "--repeat", RUNS, *files))[1]))
    assert_same_bits(built.results(), decode(replies[0]["result"]))
    assert_same_bits(built.run(list(inputs.values())), decode(replies[0]["result"]))
    (folder / "peer.onnx").write_bytes(model)
    start = min(timed(shell, folder, "./run", *files)[0] for _ in range(2 * given.rounds))
    peer_start = fastest(given.rounds, load_and_run_peer, folder / "peer.onnx", inputs)
    code, ratio = stripped_bytes(folder), min(own) / min(served)
    print_row(name, code / 1e3, min(own), min(served), ratio, start, peer_start, start / peer_start)
    return (
        code <= MOST_CODE_BYTES
        and ratio <= MOST_RUN_RATIO
        and start / peer_start <= MOST_START_RATIO
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", type=Path, default=Path("build/relaxd"))
    parser.add_argument("--rounds", type=int, default=3)
    given, _ = parser.parse_known_args()
    models = {
        "ResNet-18": vision.resnet,
        "MiniLM": language.bert,
        "int4 decoder": lambda: in_form(Grouped(Sizes()).build(), "int4"),
    }
    print("Exports, with the daemon's bits: code in kB, and milliseconds on one thread")
    print_row("", "code", "run", "daemon", "ratio", "start", "peer", "ratio")
    missed = []
    for name, build in models.items():
        with tempfile.TemporaryDirectory() as folder:
            if not measure(given, name, build(), Path(folder)):
                missed.append(name)
    print(f"missed a target: {', '.join(missed)}\n" if missed else "all targets are met\n")


if __name__ == "__main__":
    main()
