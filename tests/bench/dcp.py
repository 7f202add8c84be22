"""torch.distributed.checkpoint (DCP) checkpoints, against DCP itself."""

import subprocess
from pathlib import Path

from harness import Bench, Case, remove


def peer(bench: Bench, *words: object) -> list[object]:
    return bench.peer("torch", "dcp_peer.py", *words)


def saved(bench: Bench, name: str, command: str) -> Path:
    folder = bench.work / name
    if not (folder / ".metadata").exists():
        remove(folder)
        subprocess.run(peer(bench, command, folder), check=True)
    return folder


def dcp_ls(bench: Bench) -> None:
    source = saved(bench, "dcp", "generate")
    cases = [Case("DCP, with its imports", peer(bench, "ls", source)), Case("`ls`", [bench.shardscope, "ls", source])]
    bench.compare("Listing a DCP checkpoint of 2 GiB", cases, warm=[source / ".metadata"])


def dcp_to_file(bench: Bench) -> None:
    source = saved(bench, "dcp", "generate")
    restore = [bench.shardscope, "restore", source, bench.out, "--to", "torch"]
    cases = [
        Case("`dcp_to_torch_save` and `fsync`", peer(bench, "to_file", source, bench.out), self_timed=True),
        Case("`restore --to torch`", restore),
        Case("`restore --to torch --cast '*=bfloat16'`", [*restore, "--cast", "*=bfloat16"]),
        bench.copy(source),
    ]
    bench.compare("A DCP checkpoint of 2 GiB to one file", cases, warm=[source])


def dcp_wide(bench: Bench) -> None:
    source = saved(bench, "dcp-wide", "generate_wide")
    cases = [
        Case("DCP's `read_metadata`", peer(bench, "read_metadata", source), self_timed=True),
        Case("`ls`", [bench.shardscope, "ls", source]),
    ]
    bench.compare("Opening a DCP checkpoint of 1,000 tensors on 1,024 ranks", cases, warm=[source / ".metadata"])


BENCHMARKS = [dcp_ls, dcp_to_file, dcp_wide]
