"""The error of trained models with int8 activations, as docs/quantization.md has it."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import trained
from bench import print_row
from forms import in_form
from onnxruntime import quantization
from precision import SUBJECTS, Judge, run_peer, run_samples
from rivals import ERROR_OVER_PEERS, relative_error
from subjects import Inputs, Settings, running

# The first in which DequantizeLinear has a scale for each channel.
LEAST_OPSET = 13


class Calibration:
    """Gives the calibrator every fourth sample."""

    def __init__(self, samples: list[Inputs]) -> None:
        self.samples = iter(samples[::4])

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def calibrated(subject: trained.Trained) -> bytes:
    """Batch norms are folded first, as ONNX Runtime advises."""
    model = onnx.load_from_string(subject.model)
    if model.opset_import[0].version < LEAST_OPSET:
        model = onnx.version_converter.convert_version(model, LEAST_OPSET)
    with tempfile.TemporaryDirectory() as folder:
        folded, made = Path(folder) / "folded.onnx", Path(folder) / "made.onnx"
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        quantization.quantize_static(
            folded,
            made,
            Calibration(subject.samples),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return made.read_bytes()


def report(subject: trained.Trained, judge: Judge, daemon: Any) -> None:
    exact = run_peer(subject.model, subject.samples)
    forms = {
        "dynamic": in_form(subject.model, "dynamic-int8"),
        "static": calibrated(subject),
    }
    for form, model in forms.items():
        assert model
        model_id = daemon.client().post("/v1/models", model).ok()["id"]
        results = {
            form: run_samples(daemon, model_id, subject.samples)[0],
            "  ONNX Runtime": run_peer(model, subject.samples),
        }
        for label, got in results.items():
            verdict = judge(got, exact, subject.samples)
            print_row(label, f"{relative_error(got, exact):.3g}", "  " + verdict)
        ours, theirs = (relative_error(got, exact) for got in results.values())
        if not ours <= ERROR_OVER_PEERS * theirs:
            raise SystemExit(f"the {form} form is further from float32 than in ONNX Runtime")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", type=Path, default=Path("build/relaxd"))
    parser.add_argument("--only", choices=SUBJECTS)
    given = parser.parse_args()
    for name in [given.only] if given.only else ["minilm", "resnet50"]:
        build, judge = SUBJECTS[name]
        print_row(name, "error")
        with running(Settings(given.relaxd, threads=1, batch=1, seq=0, rounds=1)) as daemon:
            report(build(), judge, daemon)


if __name__ == "__main__":
    main()
