"""Each format's own library against shardscope and the limit, on the same Llama-shaped float32 training state."""

import subprocess

from harness import Case, remove

COLUMNS = ["--shard", "*_proj=-,ranks", "--shard", "*embed_tokens=-,ranks", "--shard", "*lm_head=-,ranks"]
TRANSPOSED = [word for name in ("_proj", "embed_tokens", "lm_head") for word in ("--transpose", f"*{name}=1,0")]


def compare(bench, title, cases_of, to=None):
    """`to` is the format of the source, which shardscope writes, since no peer could make the large one."""
    for gibibytes in bench.sizes:
        # The embeddings take 750 MiB, and each layer 129 MiB.
        source = native = bench.generate(f"field-{gibibytes}", 8, "llama", round((gibibytes * 1024 - 750) / 129))
        if to:
            source = bench.work / ("source.safetensors" if to == "safetensors" else "source")
            remove(source)
            subprocess.run([bench.shardscope, "restore", native, source, "--to", to], check=True, capture_output=True)
        for cache in bench.caches:
            bench.compare(f"{title}, {gibibytes} GiB, {cache}", cases_of(source), **{cache: [source]})
        if to:
            remove(source)


def field_hdf5(bench):
    def cases(source):
        reshard = [bench.shardscope, "reshard", source, bench.out, "--ranks", 4]
        return [
            bench.copy(source),
            Case("to rows", reshard),
            Case("to columns", reshard + COLUMNS),
            Case("to DCP", [*reshard, "--to", "dcp"]),
            Case("cast to bfloat16", [*reshard, "--cast", "*=bfloat16"]),
            Case("transposed", reshard + TRANSPOSED),
            Case("h5py", bench.peer("torch", "file_peer.py", "with_h5py", source, bench.out), self_timed=True),
        ]

    compare(bench, "HDF5 from 8 ranks to 4", cases)


def field_dcp(bench):
    def cases(source):
        reshard = [bench.shardscope, "reshard", source, bench.out, "--ranks", 4]
        peer = bench.peer("torch", "dcp_peer.py", "reshard", source, bench.out)
        return [
            bench.copy(source),
            Case("to HDF5, rows", reshard),
            Case("to DCP, columns", [*reshard, "--to", "dcp", *COLUMNS]),
            Case("DCP's load and save", peer, self_timed=True, processes=4),
        ]

    compare(bench, "DCP from 8 ranks to 4", cases, to="dcp")


def field_orbax(bench):
    def cases(source):
        peer = bench.peer("jax", "orbax_peer.py", "reshard", source, bench.out)
        return [
            Case("to Orbax", [bench.shardscope, "reshard", source, bench.out, "--ranks", 4, "--to", "orbax"]),
            Case("Orbax's load and save", peer, self_timed=True),
        ]

    compare(bench, "Orbax from 8 devices to 4", cases, to="orbax")


def field_files(bench):
    for name in ("safetensors", "torch"):

        def cases(source, name=name):
            peer = bench.peer("torch", "file_peer.py", f"with_{name}", source, bench.out)
            return [
                Case("`restore`", [bench.shardscope, "restore", source, bench.out, "--to", name]),
                Case(f"{name}'s mapped load and save", peer, self_timed=True),
            ]

        compare(bench, f"Rewriting one {name} file", cases, to=name)


def small_tensors(bench):
    def ours(count):
        source = bench.generate(f"small-{count}", 1, "tensors", count, 8, 8)
        return Case(f"`restore` of {count:,}", [bench.shardscope, "restore", source, bench.out])

    def theirs(name, command):
        return Case(name, bench.peer("torch", "file_peer.py", command, 100_000, bench.out), self_timed=True)

    cases = [
        theirs("h5py writing the same 100,000 stored and virtual datasets", "small_and_virtual"),
        theirs("h5py writing only the stored ones", "small_with_h5py"),
        ours(100_000),
        ours(10_000),
    ]
    bench.compare("Tensors of 256 bytes", cases, warm=[bench.work / "small-100000", bench.work / "small-10000"])


BENCHMARKS = [field_hdf5, field_dcp, field_orbax, field_files, small_tensors]
