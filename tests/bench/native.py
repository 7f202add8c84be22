"""Native checkpoints against the limit: copying the same files."""

from harness import Case, remove


def huge_tensor(bench):
    source = bench.generate("huge", 8, "tensors", 1, 65536, 32768)
    command = [bench.shardscope, "reshard", source, bench.out, "--ranks", 4]
    cases = [
        bench.copy(source),
        Case("8 row shards to 4 row shards", command),
        Case("8 row shards to 4 column shards", [*command, "--shard", "*=-,ranks"]),
    ]
    bench.compare("One tensor of 8 GiB", cases, warm=[source])
    remove(source)


BENCHMARKS = [huge_tensor]
