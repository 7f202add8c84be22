"""Matching a checkpoint against a wanted tree, and suggesting renames, as both grow."""

import json
import struct

from harness import Case


def write_tree(file, names):
    header = {name: {"dtype": "U8", "shape": [1], "data_offsets": [i, i + 1]} for i, name in enumerate(names)}
    text = json.dumps(header).encode()
    file.write_bytes(struct.pack("<Q", len(text)) + text + bytes(len(names)))
    return file


def matching(bench):
    suggesting, renaming = [], []
    for count in (10_000, 100_000):
        parts = [(layer, part) for layer in range(count // 4) for part in ("q", "k", "v", "out")]
        saved = write_tree(bench.work / f"saved-{count}", [f"module.layers_{i}.{part}.weight" for i, part in parts])
        wanted = write_tree(bench.work / f"wanted-{count}", [f"layers.{i}.{part}.weight" for i, part in parts])
        command = [bench.shardscope, "restore", saved, bench.out, "--like", wanted, "--dry-run"]
        # Nothing matches, so the command must end with its suggestion.
        suggests = ["sh", "-c", '"$@" 2>&1 | grep -q "would match $0 more"', f"{count:,}", *command]
        suggesting.append(Case(f"{count:,} leaves", suggests))
        renames = ["--rename", r"^module\.=", "--rename", r"layers_(\d)=layers.\1"]
        renaming.append(Case(f"{count:,} leaves", command + renames))
    bench.compare("Opening two trees, finding that nothing matches, and suggesting renames", suggesting)
    bench.compare("Opening two trees, renaming, matching and checking", renaming)


BENCHMARKS = [matching]
