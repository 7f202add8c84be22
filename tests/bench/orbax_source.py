"""An Orbax checkpoint, listed and resharded by us and by Orbax."""

import subprocess

from harness import Bench, Case


def orbax(bench: Bench) -> None:
    peer = bench.peer("jax", "orbax_peer.py")
    source = bench.work / "orbax"
    if not source.exists():
        subprocess.run([*peer, "make", source], check=True)
    listing = [
        Case("Python script, imports included", [*peer, "ls", source]),
        Case("`shardscope ls`", [bench.shardscope, "ls", source]),
    ]
    bench.compare("Listing 2 GiB of Orbax", listing, warm=[source])
    resharding = [
        Case("Orbax load and save, imports not counted", [*peer, "reshard", source, bench.out], self_timed=True),
        Case("`shardscope reshard`", [bench.shardscope, "reshard", source, bench.out, "--ranks", 4]),
        bench.copy(source),
        Case("`verify`: decompressing on all cores", [bench.shardscope, "verify", source]),
    ]
    bench.compare("Resharding 2 GiB of Orbax from 8 to 4", resharding, warm=[source])


BENCHMARKS = [orbax]
