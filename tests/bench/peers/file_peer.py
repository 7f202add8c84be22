"""What a careful person would write with h5py, safetensors or torch: `COMMAND SOURCE OUT`. Prints its own time."""

import os
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import safetensors.torch
import torch


def with_h5py(source, out):
    """Holds one new shard at a time, and reads it straight from the two saved ones. It makes no checksums."""
    Path(out).mkdir()
    saved = sorted(Path(source).glob("rank-*.h5"))
    for rank in range(4):
        with (
            h5py.File(saved[2 * rank]) as upper,
            h5py.File(saved[2 * rank + 1]) as lower,
            h5py.File(Path(out, f"{rank}.h5"), "w", libver="latest") as file,
        ):
            below = {name.split("[")[0]: dataset for name, dataset in lower.items()}
            for name, top in ((name.split("[")[0], dataset) for name, dataset in upper.items() if name != "index"):
                shard = np.empty((len(top) + len(below[name]), *top.shape[1:]), top.dtype)
                top.read_direct(shard[: len(top)])
                below[name].read_direct(shard[len(top) :])
                file[name] = shard


def small_with_h5py(count, out):
    numbers = np.ones((8, 8), np.float32)
    Path(out).mkdir()
    with h5py.File(Path(out, "rank.h5"), "w", libver="latest") as file:
        for i in range(int(count)):
            file.create_dataset(f"layers.{i}.weight", data=numbers, track_times=False)


def small_and_virtual(count, out):
    """The datasets of a native checkpoint: the stored ones, and the virtual ones over them."""
    small_with_h5py(count, out)
    with h5py.File(Path(out, "whole.h5"), "w", libver="latest") as file:
        for name in (f"layers.{i}.weight" for i in range(int(count))):
            layout = h5py.VirtualLayout((8, 8), np.float32)
            layout[...] = h5py.VirtualSource("rank.h5", name, (8, 8))
            file.create_virtual_dataset(name, layout)


def with_safetensors(source, out):
    safetensors.torch.save_file(safetensors.torch.load_file(source), out)


def with_torch(source, out):
    torch.save(torch.load(source, mmap=True), out)


if __name__ == "__main__":
    works = (with_h5py, small_with_h5py, small_and_virtual, with_safetensors, with_torch)
    commands = {work.__name__: work for work in works}
    written = Path(sys.argv[3])
    start = time.perf_counter()
    commands[sys.argv[1]](*sys.argv[2:])
    for path in [*written.glob("*"), written]:
        os.fsync(os.open(path, os.O_RDONLY))
    print(time.perf_counter() - start)
