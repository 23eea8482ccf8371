"""How time and memory grow when a request is ten times as large, for each reader and pass."""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from growth_graphs import DOCUMENTS, GRAPHS, PROGRAMS
from harness import process_status, temporary_daemon

FACTOR = 10
# Caches make even linear work slower at the larger size. Quadratic work grows a hundredfold.
MOST_GROWTH = 30
# Below these, a measurement is mostly noise.
LEAST_SECONDS, LEAST_BYTES = 0.005, 2 << 20

RUN = "run?inputs=random"
LAYOUT = {"name": "convert_layout", "layouts": {"nn.conv2d": ["NHWC", "OHWI"]}}
PROGRAM_ROUTES = {
    "infer": "infer",
    "text": "infer?format=text",
    "dot": "infer?format=dot",
    "legalize": "legalize",
    "run": RUN,
    "trace": RUN + "&trace",
    "profile": RUN + "&profile",
    "fold": "transform?passes=fold",
    "gradient": "transform?passes=gradient",
    "layout": "transform?passes=" + json.dumps([LAYOUT], separators=(",", ":")),
    "shard": "transform?passes=shard",
}


@dataclass
class Cost:
    seconds: float
    peak_bytes: int
    outcome: str


def cases():
    """The name, route and maker of each request."""
    for shape, make in PROGRAMS.items():
        for name, route in PROGRAM_ROUTES.items():
            yield f"program {shape}: {name}", route, make
    for shape, make in GRAPHS.items():
        for name in ("infer", "run"):
            yield f"ONNX {shape}: {name}", PROGRAM_ROUTES[name], make
    for name, (route, make) in DOCUMENTS.items():
        yield name, route, make


def body_of(request):
    if isinstance(request, dict):
        return json.dumps(request)
    return request.SerializeToString() if hasattr(request, "SerializeToString") else request


def usage(worker):
    """Seconds on a processor, which other programs do not add to, and the peak of memory."""
    nanos = int(Path(f"/proc/{worker}/schedstat").read_text().split()[0])
    return nanos / 1e9, 1024 * int(process_status(worker)["VmHWM"].split()[0])


def measure(relaxd, route, body):
    """None if the request ended its worker."""
    with temporary_daemon(relaxd, "--workers", 1, "--threads", 1, "--timeout-ms", 50000) as daemon:
        client = daemon.client()
        client.post("/v1/infer", "fn main() { return null }").ok()
        (worker,) = daemon.workers()
        before = usage(worker)
        reply = client.post(f"/v1/{route}", body)
        if daemon.workers() != [worker] or reply.status >= 500:
            return None
        after = usage(worker)
    error = re.search(rb'"error","code":"(.*?)"|error\[(.*?)\]', reply.body[:4096])
    outcome = (error[1] or error[2]).decode() if error else ""
    return Cost(after[0] - before[0], after[1] - before[1], outcome)


def report(name, small, large):
    """Prints a line, and returns whether the growth is in bounds."""
    if not small or not large:
        print(f"{name:40} did not finish", flush=True)
        return False
    time = large.seconds / max(small.seconds, LEAST_SECONDS)
    memory = large.peak_bytes / max(small.peak_bytes, LEAST_BYTES)
    fine = max(time, memory) <= MOST_GROWTH
    print(
        f"{name:40} {1e3 * large.seconds:8.0f} ms {time:5.1f}x {large.peak_bytes / 1e6:7.0f} MB "
        f"{memory:5.1f}x  {large.outcome}{'' if fine else '  TOO STEEP'}",
        flush=True,
    )
    return fine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("relaxd", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--size", type=int, default=1000, help="the smaller number of items")
    args = parser.parse_args()
    results = []
    for name, route, make in cases():
        if re.search(args.only, name):
            sizes = (args.size, FACTOR * args.size)
            costs = [measure(args.relaxd.resolve(), route, body_of(make(n))) for n in sizes]
            results.append(report(name, *costs))
    print(f"{sum(results)} of {len(results)} grow at most {MOST_GROWTH}-fold")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
