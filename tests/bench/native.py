"""Native checkpoints against the limit: copying the same files."""

from harness import Case, remove

COLUMNS = ["--shard", "*_proj=-,ranks", "--shard", "*embed_tokens=-,ranks", "--shard", "*lm_head=-,ranks"]


def reshard(bench):
    source = bench.generate("llama", 8, "llama", 10)
    command = [bench.shardscope, "reshard", source, bench.out, "--ranks", 4]
    cases = [
        bench.copy(source),
        Case("8 row shards to 4 row shards", command),
        Case("8 row shards to 4 column shards", command + COLUMNS),
        Case("to 4 row shards, skipping two thirds", [*command, "--skip", "optimizer"]),
    ]
    bench.compare("2 GiB, Llama-shaped", cases, warm=[source])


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


BENCHMARKS = [reshard, huge_tensor]
