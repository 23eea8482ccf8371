"""Ensembles of 500 trees against ONNX Runtime, on one thread. Usage: trees.py RELAXD"""

import statistics
import sys
import time

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import xgboost
from harness import temporary_daemon
from onnxmltools.convert.common.data_types import FloatTensorType
from tensors import decode, encode

TREES, FEATURES, TRAINING_ROWS = 500, 28, 5000
RUNS = {1: 300, 1000: 15}


def trained_models(random):
    """Each library's defaults: a depth of 6 for XGBoost, and 31 leaves for LightGBM."""
    x = random.standard_normal((TRAINING_ROWS, FEATURES), np.float32)
    amount = np.sin(x).sum(1) + x[:, 0] * x[:, 1] + random.standard_normal(len(x))
    types = [("X", FloatTensorType([None, FEATURES]))]
    settings = {"n_estimators": TREES, "n_jobs": 1}
    booster = xgboost.XGBRegressor(**settings).fit(x, amount)
    yield "XGBoost regressor", onnxmltools.convert_xgboost(booster, initial_types=types)
    booster = lightgbm.LGBMClassifier(verbose=-1, **settings).fit(x, np.int64(amount > 0))
    model = onnxmltools.convert_lightgbm(booster, initial_types=types, zipmap=False)
    yield "LightGBM classifier", model


def median_times(client, session, batches):
    """In milliseconds. Each run has new rows, as a service would."""
    ours, theirs = [], []
    for x in batches:
        request = {"model": "trees", "inputs": {"X": encode(x)}, "encoding": "base64"}
        reply = client.post("/v1/run", request).ok()
        ours.append(reply["timing"]["run_ms"])
    for x in batches:
        began = time.perf_counter()
        want = session.run(None, {"X": x})
        theirs.append((time.perf_counter() - began) * 1000)
    got = reply["result"].get("fields", [reply["result"]])[-1]
    np.testing.assert_allclose(decode(got), want[-1], 1e-4, 1e-4)
    return statistics.median(ours), statistics.median(theirs)


def main(relaxd):
    random = np.random.default_rng(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    print("| Model | Rows | relaxd, ms | ONNX Runtime, ms |\n|---|---|---|---|")
    with temporary_daemon(relaxd, "--workers", 1, "--threads", 1) as daemon:
        client = daemon.client()
        for name, model in trained_models(random):
            client.put("/v1/models/trees", model.SerializeToString()).ok()
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            for rows, runs in RUNS.items():
                batches = random.standard_normal((runs, rows, FEATURES), np.float32)
                ours, theirs = median_times(client, session, batches)
                print(f"| {name} | {rows:,} | {ours:.3f} | {theirs:.3f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
