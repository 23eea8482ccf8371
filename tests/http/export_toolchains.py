"""Exports with the tools that `make test` does without. `make export-tests` runs this file."""

import numpy as np
import pytest
from exported import Export, archive_of, assert_same_bits, shell
from tensors import assert_close, call, let, module, run
from test_export import floats, weights
from test_language_sharding import MLP_INPUTS, WEIGHTS, annotated, mlp, run_parts, shard

MPIRUN = ["mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n"]
ON_THIS_MACHINE = {"UCX_TLS": "self,sm"}
PRODUCTS = module(
    {"x": "float32[n, 64]"},
    [let("y", "nn.softmax", call("matmul", "x", weights(64, 40)))],
    "y",
)


def test_cmake_builds_with_clang_for_a_program_in_cpp(client, tmp_path):
    built = Export(archive_of(client, {"module": PRODUCTS}), tmp_path / "a model")
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.16)
        project(user C)
        add_subdirectory("a model")
        add_executable(user "a model/example.c")
        target_link_libraries(user model)""")
    shell(tmp_path, "cmake", "-B", "out", "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-O0 -Werror")
    shell(tmp_path, "cmake", "--build", "out")
    assert shell(built.folder, tmp_path / "out/user") == "result has 40 elements\n"
    shell(built.folder, "clang", "-x", "c++", "-fsyntax-only", "-Wall", "-Werror", "model.h")


def test_aarch64_under_qemu(client, tmp_path):
    built = Export(archive_of(client, {"module": PRODUCTS, "assume": "n <= 9"}), tmp_path)
    built.make("CC=aarch64-linux-gnu-gcc", "LDFLAGS=-static")
    x = floats(9, 64)
    (got,) = built.run([x], "--workspace", "--threads", 2, launcher=["qemu-aarch64"])
    assert_close(got, run(client, PRODUCTS, {"x": x}))


def on_ranks(built, ranks, files, status=0):
    return shell(built.folder, *MPIRUN, ranks, "./run", *files, status=status, **ON_THIS_MACHINE)


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_sharded_function_under_mpirun(client, export, ranks):
    unsharded = run(client, mlp(WEIGHTS, "w1", "w2"), MLP_INPUTS)
    cut = annotated("w1", [ranks], "S[1]"), annotated("w2", [ranks], "S[0]")
    sharded = shard(client, mlp(WEIGHTS, *cut))
    built = export(sharded).make("CC=mpicc.mpich")
    files = built.save([MLP_INPUTS[name] for name in ("x", "b1", "w1", "w2")])
    on_ranks(built, ranks, files)
    on_threads = run(client, sharded, MLP_INPUTS, ranks=ranks)
    for rank in range(ranks):
        got = built.results(f"rank{rank}." if rank else "")
        assert_close(got[0], unsharded)
        assert_same_bits(got, on_threads[rank])
    assert f"is for {ranks} ranks, but the run has 3" in on_ranks(built, 3, files, status=1)


def test_every_collective_and_ranks_that_disagree(client, export):
    results = [
        call("ccl.allreduce", "x", op_type="max"),
        call("ccl.allgather", call("permute_dims", "x"), num_workers=4),
        call("ccl.broadcast_from_worker0", "x"),
        call("ccl.scatter_from_worker0", "x", num_workers=4, axis=1),
    ]
    program = module({"x": "float32[n, 4]"}, [], {"tuple": results})
    built, inputs = export(program).make("CC=mpicc.mpich"), [floats(3, 4) for _ in range(4)]
    built.save(inputs)
    on_ranks(built, 4, ["input{rank}.npy"])
    for rank, wanted in enumerate(run_parts(client, program, [{"x": x} for x in inputs])):
        assert_same_bits(built.results(f"rank{rank}." if rank else ""), wanted)
    for odd, phrase in ((floats(2, 4), "calls"), (np.int8([1]), "run: ")):
        built.save([*inputs[:3], odd])
        assert phrase in on_ranks(built, 4, ["input{rank}.npy"], status=1)
