"""What the executor spends on one step, in chains of operators whose kernels do next to nothing."""

import argparse

from harness import temporary_daemon

LENGTH, RUNS = 2000, 200
# Nothing fuses two of these, and each keeps the shape.
CALLS = {
    "view": "permute_dims({x}, axes=[0, 1, 3, 2])",
    "softmax": "nn.softmax({x}, axis=1)",
    "reduction": "sum({x}, axis=[1], keepdims=true)",
    "take": "take({x}, index, axis=2)",
    "pooling": "nn.max_pool2d({x}, pool_size=1)",
    "convolution": "nn.conv2d({x}, const(float32[1, 1, 1, 1], [1]))",
}


def nanos_per_call(client, call):
    lines = [f"x{i + 1} = {call.format(x=f'x{i}')}" for i in range(LENGTH)]
    header = "fn main(x0: float32[n, 1, 1, 1], index: int64[1]) {"
    model = client.post("/v1/models", "\n".join([header, *lines, f"return x{LENGTH} }}"])).ok()
    request = {"model": model["id"], "inputs": [[[[[1]]]], [0]]}
    times = [client.post("/v1/run", request).ok()["timing"]["run_ms"] for _ in range(RUNS)]
    return min(times) * 1e6 / LENGTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", default="build/relaxd")
    with temporary_daemon(parser.parse_args().relaxd, "--workers", "1", "--threads", "1") as daemon:
        for name, call in CALLS.items():
            print(f"{name:12} {nanos_per_call(daemon.client(), call):6.0f} ns")


if __name__ == "__main__":
    main()
