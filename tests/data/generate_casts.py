"""Writes casts.txt: what torch makes of the inputs of tests/core/cast_test.cpp. Run with the torch environment."""

import hashlib
from pathlib import Path

import numpy as np
import torch

TARGETS = ["float64", "float32", "float16", "bfloat16"]
TARGETS += ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


def inputs(name):
    """Every 8-bit and 16-bit pattern; for the wide types, each tie of a narrower one with its two neighbours."""
    dtype = getattr(torch, name)
    if dtype.itemsize <= 2:
        bits = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    else:
        ties = np.arange(1 << 20, dtype=np.uint32) << np.uint32(12)
        if name == "float64":
            finite = ties[(ties & 0x7F800000) != 0x7F800000].view(np.float32).astype(np.float64).view(np.uint64)
            ties = np.concatenate([finite, finite + np.uint64(1 << 28), np.arange(1 << 16, dtype=np.uint64) << 48])
        bits = np.stack([ties - ties.dtype.type(1), ties, ties + ties.dtype.type(1)], axis=1).reshape(-1)
    return torch.from_numpy(bits.view(np.uint8)).view(dtype)


lines = [f"# from, to, SHA-256 of torch {torch.__version__.split('+')[0]}'s result with every byte of a NaN set to FF"]
for source in [*TARGETS, "float8_e8m0fnu", "int16"]:
    values = inputs(source)
    for target in TARGETS:
        result = values.to(getattr(torch, target)).clone()
        data = result.view(torch.uint8).reshape(len(result), -1).numpy()
        data[result.to(torch.float64).isnan().numpy()] = 0xFF
        lines.append(f"{source} {target} {hashlib.sha256(data.tobytes()).hexdigest()}")
(Path(__file__).parent / "casts.txt").write_text("\n".join(lines) + "\n")
