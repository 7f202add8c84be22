"""Saves or restores a Llama-shaped 2 GiB from one torch process, and prints the seconds: ACTION LIBRARY PATH."""

import os
import sys
import time

import safetensors.torch
import torch

import shardscope

SHAPES = {"q": (1024, 1024), "k": (256, 1024), "v": (256, 1024), "o": (1024, 1024), "norm": (1024,)}
SHAPES |= {"gate": (2816, 1024), "up": (2816, 1024), "down": (1024, 2816)}


def state():
    shapes = {f"layers.{i}.{name}": shape for i in range(10) for name, shape in SHAPES.items()}
    shapes |= {"embed": (32000, 1024), "head": (32000, 1024)}
    noise = torch.rand(32000 * 1024)
    return {
        f"{top}.{name}": noise[: torch.Size(shape).numel()].reshape(shape).clone()
        for top in ("model", "exp_avg", "exp_avg_sq")
        for name, shape in shapes.items()
    }


def synced(save):
    def save_and_sync(tensors, path):
        save(tensors, path)
        for part in (path, os.path.dirname(path)):
            descriptor = os.open(part, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    return save_and_sync


LIBRARIES = {
    "shardscope": (shardscope.save, lambda path: shardscope.restore(path, framework="torch")),
    "shardscope-mmap": (shardscope.save, lambda path: shardscope.restore(path, framework="torch", mmap=True)),
    "safetensors": (synced(safetensors.torch.save_file), safetensors.torch.load_file),
    "torch": (synced(torch.save), torch.load),
}

action, library, path = sys.argv[1:]
save, restore = LIBRARIES[library]
tensors = state() if action == "save" else None
start = time.perf_counter()
if tensors:
    save(tensors, path)
else:
    tensors = restore(path)
    # Training writes to every page, and until then a mapped file is not the program's own memory.
    for tensor in tensors.values():
        if action == "restore":
            tensor.view(-1)[::1024] += 1
        else:
            tensor.view(-1)[::1024].sum()
print(time.perf_counter() - start)
