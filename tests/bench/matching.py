"""Matching a checkpoint against a wanted tree, and against rules, as they grow."""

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


def rule_for_each(bench):
    spellings = {"rename": r"^layers\.{0}\.weight$=h.{0}", "skip": "*.{0}.weight", "shard": "*.{0}.weight=ranks"}
    for option, spelling in spellings.items():
        cases = []
        for count in (1000, 10_000):
            source = write_tree(bench.work / f"layers-{count}", [f"layers.{i}.weight" for i in range(count)])
            recipe = bench.work / f"{option}-{count}.json"
            recipe.write_text(json.dumps({"rules": [{option: spelling.format(i)} for i in range(count)]}))
            command = [bench.shardscope, "reshard", source, bench.out, "--ranks", 2, "--recipe", recipe, "--dry-run"]
            cases.append(Case(f"{count:,} tensors and rules", command))
        bench.compare(f"Planning and checking with one `--{option}` for each tensor", cases)


BENCHMARKS = [matching, rule_for_each]
