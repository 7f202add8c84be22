"""Statistics and comparison against the limit: reading the same files."""

from harness import Case


def cat(*folders):
    return Case("`cat`", ["sh", "-c", 'for f; do cat "$f"/*; done >/dev/null', "sh", *folders])


def bfloat16_llama(bench, ranks, seed):
    return bench.generate(f"bfloat16-{ranks}-{seed}", ranks, "bfloat16-llama", 26, seed)


def stats(bench):
    source = bfloat16_llama(bench, 8, 0)
    command = [bench.shardscope, "stats", source]
    cases = [cat(source), Case("`stats`", command), Case("`stats --shards`", [*command, "--shards"])]
    bench.compare("Statistics of 2 GiB of bfloat16", cases, warm=[source])


def diff(bench):
    source, same, other = (bfloat16_llama(bench, *kind) for kind in [(8, 0), (3, 0), (3, 1)])
    cases = [
        cat(source, same),
        Case("`diff` of 8 ranks and 3, equal", [bench.shardscope, "diff", source, same]),
        Case("the same, with every element changed", [bench.shardscope, "diff", source, other], status=1),
    ]
    bench.compare("Comparing two checkpoints of 2 GiB of bfloat16", cases, warm=[source, same, other])


BENCHMARKS = [stats, diff]
