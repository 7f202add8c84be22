"""The longest stalls of the window's GUI thread, on very many leaves and on one very large tensor."""

import json
import math
import os
import struct
import subprocess
from pathlib import Path

from harness import Bench, remove


def write_zeros(file: Path, shapes: dict[str, list[int]]) -> None:
    """A sparse safetensors file of bfloat16 tensors."""
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with file.open("wb") as stream:
        stream.write(struct.pack("<Q", len(text)) + text)
        stream.truncate(stream.tell() + end)


def stalls(bench: Bench) -> None:
    leaves = range(100_000)
    cases = {
        "100,000 leaves in nested folders": {
            f"model.layers.{i // 1000}.experts.{i // 4 % 250}.w{i % 4}": [1 + i % 13, 8] for i in leaves
        },
        "100,000 leaves in layers and experts that fold": {
            f"model.layers.{i // 1000}.experts.{i // 4 % 250}.w{i % 4}": [1 + i % 4, 8] for i in leaves
        },
        "100,000 leaves in one folder": {f"w{i}": [1 + i % 13, 8] for i in leaves},
        "one tensor of 8 GiB": {"w1": [65536, 65536]},
    }
    file, settings = bench.work / "stalls.safetensors", bench.work / "settings"
    environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, "XDG_CONFIG_HOME": str(settings)}
    for title, shapes in cases.items():
        write_zeros(file, shapes)
        print(f"\n### The window on {title}\n", flush=True)
        subprocess.run([bench.build / "test-bin" / "bench_stalls", file], env=environment, check=True)
    remove(file)
    remove(settings)


BENCHMARKS = [stalls]
