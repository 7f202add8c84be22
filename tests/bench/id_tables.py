"""Id tables: remapping against TorchRec, and rerouting against a copy."""

import array
import random
import subprocess

from harness import Case, remove


def remap(bench):
    size, batch, interval = 1_000_000, 65_536, 4
    draw = random.Random(0)
    ids = bench.work / "ids"
    skewed = (int(4_000_000 * draw.random() ** 3) * 2_654_435_761 for _ in range(48 * batch))
    ids.write_bytes(array.array("q", skewed).tobytes())
    words = ["remap", ids, size, batch, interval]
    cases = [
        Case("TorchRec's CPU module", bench.peer("torchrec", "torchrec_peer.py", *words), self_timed=True),
        Case("`IdTable`", [bench.build / "test-bin" / "bench_id_tables", *words], self_timed=True),
    ]
    bench.compare("Training an LFU table of a million rows on 48 batches of 65,536 ids", cases)


def reroute(bench):
    sources = {count: bench.work / f"table-{count}" for count in (10_000_000, 1_000_000)}
    cases = [bench.copy(sources[10_000_000])]
    for count, source in sources.items():
        if not source.exists():
            subprocess.run([bench.build / "test-bin" / "bench_id_tables", "generate", source, str(count)], check=True)
        command = [bench.shardscope, "reshard", source, bench.out, "--ranks", 3, "--id-hash-size", 2**40]
        cases.append(Case(f"{count:,} ids", command))
    bench.compare("An id table with 64 floats a row, from 4 ranks to 3", cases, warm=sources.values())
    for source in sources.values():
        remove(source)


BENCHMARKS = [remap, reroute]
