"""Measures relaxd against its peers. docs/performance.md explains the figures."""

import argparse
import statistics
from pathlib import Path

from forms import FORMS, in_form
from latency import Latency, measure_latency
from memory import SEVERAL_WORKERS, Memory, measure_memory
from operators import SIDE, measure_operators
from rivals import race
from subjects import Settings, models, running

MEGABYTE = 1e6
ALL_FORMS = ["float32", *FORMS]
SKIPPABLE = ["forms", "memory", "operators"]


def print_row(name: str, *cells: str | float | None) -> None:
    shown = (f"{x:.2f}" if isinstance(x, float) else x or "-" for x in cells)
    print(f"{name:16}" + "".join(f"{cell:>12}" for cell in shown), flush=True)


def print_latency(name: str, x: Latency) -> None:
    cold = x.cold
    firsts = (f"{ms:.0f}" for ms in (cold.first, cold.peer_first, cold.delivery))
    first_ratio = cold.first / (cold.peer_first + cold.delivery)
    print_row(name, x.ours, x.peer, x.ratio, *firsts, first_ratio, cold.new_shape)


def print_memory(name: str, x: Memory) -> None:
    sizes = (
        x.weights,
        x.activations,
        x.winograd,
        x.one_worker,
        x.several_workers,
        x.several_at_rest,
    )
    one = x.one_worker / (x.weights + x.activations)
    several = x.several_workers / (x.weights + SEVERAL_WORKERS * x.activations)
    print_row(name, *(f"{size / MEGABYTE:.1f}" for size in sizes), one, several)


def report_models(arguments: argparse.Namespace, settings: Settings) -> None:
    shape = f"batch {settings.batch}, seq {settings.seq}"
    print(f"Milliseconds against ONNX Runtime: {settings.threads} thread(s), {shape}")
    print_row(
        "", "relaxd", "peer", "ratio", "first", "peer first", "delivery", "ratio", "new shape"
    )
    ratios, memories = [], {}
    for name, build in arguments.models.items():
        model = build()
        with running(settings) as daemon:
            latency, inputs = measure_latency(daemon.client(), model, settings)
        print_latency(name, latency)
        ratios.append(latency.ratio)
        if "memory" not in arguments.skip:
            memories[name] = measure_memory(model, inputs, settings)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}\n")
    if memories:
        print("Megabytes of a warm model, and memory / (weights + activations)")
        several = f"{SEVERAL_WORKERS} workers"
        print_row(
            "",
            "weights",
            "activations",
            "Winograd",
            "1 worker",
            several,
            "at rest",
            "ratio, 1",
            f"ratio, {SEVERAL_WORKERS}",
        )
        for name, memory in memories.items():
            print_memory(name, memory)
        print()


def report_form(form: str, arguments: argparse.Namespace, settings: Settings) -> None:
    print(f"{form}: milliseconds against the faster peer, and errors against float32")
    print_row("", "relaxd", "ORT", "OpenVINO", "ratio", "error", "ORT's")
    ratios = []
    for name, build in arguments.models.items():
        original = build()
        model = in_form(original, form)
        if model is None:
            continue
        x = race(original, model, settings)
        errors = f"{x.our_error:.2g}", f"{x.peer_error:.2g}"
        print_row(name, x.ours, x.onnxruntime, x.openvino, x.ratio, *errors)
        ratios.append(x.ratio)
    if ratios:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}\n")


def report_operators(settings: Settings) -> None:
    print(f"Milliseconds against NumPy: {SIDE} x {SIDE} floats")
    print_row("", "relaxd", "NumPy", "ratio")
    with running(settings) as daemon:
        for name, ours, theirs in measure_operators(daemon.client()):
            print_row(name, ours, theirs, ours / theirs)
    print()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the models to measure; all by default")
    parser.add_argument("--relaxd", type=Path, default=Path("build/relaxd"))
    parser.add_argument("--folder", type=Path, help="its .onnx files replace the built-in models")
    parser.add_argument("--skip", action="append", choices=SKIPPABLE, default=[])
    parser.add_argument("--form", action="append", choices=ALL_FORMS, help="measure only these")
    for name, default in (("threads", 1), ("batch", 1), ("seq", 128), ("rounds", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    known = models(arguments.folder)
    if not known:
        parser.error(f"{arguments.folder} has no .onnx files")
    if not set(arguments.names) <= set(known):
        parser.error(f"the models are {', '.join(known)}")
    arguments.models = {name: known[name] for name in arguments.names or known}
    return arguments


def main() -> None:
    given = parse_arguments()
    settings = Settings(given.relaxd, given.threads, given.batch, given.seq, given.rounds)
    if not given.form:
        report_models(given, settings)
    for form in given.form or ([] if "forms" in given.skip else ALL_FORMS):
        report_form(form, given, settings)
    if not given.form and "operators" not in given.skip:
        report_operators(settings)


if __name__ == "__main__":
    main()
