"""The error and the gain of each `precision` on trained models, as docs/precision.md has them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import trained
from bench import MEGABYTE, print_row
from forms import in_form
from rivals import ERROR_OVER_PEERS, relative_error
from subjects import Inputs, Settings, open_peer, run_body, running
from tensors import decode

# Says in words what the outputs of all the samples are worth, given those of float32.
Judge = Callable[[np.ndarray, np.ndarray, list[Inputs]], str]


def judge_embeddings(got: np.ndarray, exact: np.ndarray, _: list[Inputs]) -> str:
    ours, theirs = (x.mean(1) / np.linalg.norm(x.mean(1), axis=1)[:, None] for x in (got, exact))
    return f"least cosine {(ours * theirs).sum(1).min():.5f}"


def judge_classes(got: np.ndarray, exact: np.ndarray, _: list[Inputs]) -> str:
    return f"same choice {np.mean(got.argmax(-1) == exact.argmax(-1)):.1%}"


def judge_tokens(got: np.ndarray, exact: np.ndarray, samples: list[Inputs]) -> str:
    following = np.concatenate([sample["input_ids"][:, 1:, None] for sample in samples])
    logits = got[:, :-1] - got[:, :-1].max(-1, keepdims=True)
    surprise = np.log(np.exp(logits).sum(-1)) - np.take_along_axis(logits, following, -1)[..., 0]
    return f"{judge_classes(got, exact, samples)}, perplexity {np.exp(surprise.mean()):.2f}"


SUBJECTS: dict[str, tuple[Callable[[], trained.Trained], Judge]] = {
    "minilm": (trained.minilm, judge_embeddings),
    "resnet50": (trained.resnet50, judge_classes),
    "smollm2": (trained.smollm2, judge_tokens),
}


def busy_millis(daemon: Any) -> float:
    """The workers' processor time so far. Other programs disturb it less than the clock."""
    files = (x for pid in daemon.workers() for x in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e6


def run_samples(
    daemon: Any, model_id: str, samples: list[Inputs], **options: Any
) -> tuple[np.ndarray, list[float | None]]:
    """The outputs; the megabytes of weights; the least milliseconds of a sample, and of a token."""
    client = daemon.client()

    def post(inputs: Inputs, profile: bool = False) -> tuple[Any, float]:
        start = busy_millis(daemon)
        reply = client.post("/v1/run", run_body(model_id, inputs, profile=profile, **options))
        return reply.ok(), busy_millis(daemon) - start

    size = post(samples[0], profile=True)[0]["profile"]["weight_bytes"]
    replies, times = zip(*map(post, samples))
    token = {name: array[:, :1] for name, array in samples[0].items()}
    token_time = min(post(token)[1] for _ in range(16)) if "input_ids" in token else None
    outputs = np.concatenate([decode(reply["result"]) for reply in replies])
    return outputs, [size / MEGABYTE, min(times), token_time]


def run_peer(model: bytes, samples: list[Inputs]) -> np.ndarray:
    peer = open_peer(model, 1)
    return np.concatenate([peer.run(None, sample)[0] for sample in samples])


def report(subject: trained.Trained, judge: Judge, daemon: Any) -> None:
    exact = run_peer(subject.model, subject.samples)

    def show(label: str, got: np.ndarray, figures: list[float | None]) -> float:
        error = relative_error(got, exact)
        print_row(label, *figures, f"{error:.2g}", "  " + judge(got, exact, subject.samples))
        return error

    model_id = daemon.client().post("/v1/models", subject.model).ok()["id"]
    for precision in (None, "bfloat16", "int8", "int4"):
        results = run_samples(daemon, model_id, subject.samples, precision=precision)
        show(precision or "float32", *results)
    quantized = in_form(subject.model, "int4")
    assert quantized
    model_id = daemon.client().post("/v1/models", quantized).ok()["id"]
    ours = show("MatMulNBits", *run_samples(daemon, model_id, subject.samples))
    theirs = show("  ONNX Runtime", run_peer(quantized, subject.samples), [None] * 3)
    if not ours <= ERROR_OVER_PEERS * theirs:
        raise SystemExit("MatMulNBits is further from float32 than in ONNX Runtime")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", type=Path, default=Path("build/relaxd"))
    parser.add_argument("--only", choices=SUBJECTS)
    given = parser.parse_args()
    for name in [given.only] if given.only else SUBJECTS:
        build, judge = SUBJECTS[name]
        print_row(name, "weights, MB", "sample, ms", "token, ms", "error")
        with running(Settings(given.relaxd, threads=1, batch=1, seq=0, rounds=1)) as daemon:
            report(build(), judge, daemon)


if __name__ == "__main__":
    main()
