"""Large compressed HDF5 chunks have h5py's values, and are inflated about once. It needs h5py, and not torch."""

import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import h5py
import numpy as np

import shardscope

MIB = 1 << 20
CONVERT = """
import h5py, resource, sys, shardscope
def number(file, name):
    return int(open(f"/proc/self/{file}").read().split(name)[1].split()[0])
read, peak = number("io", "rchar:"), number("status", "VmHWM:")
shardscope.reshard(sys.argv[1], sys.argv[2])
grown = max(number("status", "VmHWM:"), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) - peak
print(number("io", "rchar:") - read, grown << 10)
"""


def pattern(shape, dtype):
    return (np.arange(np.prod(shape), dtype=np.int32) % 1009).astype(dtype).reshape(shape)


def write_odd_datasets(file):
    gzip = {"compression": "gzip", "compression_opts": 1}
    file.create_dataset("edges", data=pattern((1300, 1100), ">f4"), chunks=(1100, 1000), **gzip)
    file.create_dataset("cube", data=pattern((3, 700, 600), "i8"), chunks=(2, 512, 512), **gzip)
    for name, most in [("partly", None), ("grows", (None, 2100)), ("widens", (2100, None)), ("both", (None, None))]:
        partly = file.create_dataset(
            name, (2100, 2100), ">i4", chunks=(1024, 1024), maxshape=most, fillvalue=-7, **gzip
        )
        partly[1024:, :900] = pattern((1076, 900), "i4")
        partly[0, 2099] = 5
    file.create_dataset("unwritten", (1 << 20,), "f4", chunks=(1 << 20,), **gzip)
    for name, count in [("skipped", 2), ("skipped alone", 1)]:
        skipped = file.create_dataset(name, (count << 20,), "i4", chunks=(1 << 20,), **gzip)
        if count > 1:
            skipped[1 << 20 :] = 3
        skipped.id.write_direct_chunk((0,), pattern((1 << 20,), "i4").tobytes(), filter_mask=1)
    file.create_dataset("shuffled", data=pattern((1100, 1000), "f4"), chunks=(1100, 1000), shuffle=True, **gzip)


def values_are_those_of_h5py(path, **options):
    with h5py.File(path, "w", **options) as file:
        write_odd_datasets(file)
    tree = shardscope.open(path)
    with h5py.File(path) as file:
        for name, dataset in file.items():
            assert np.array_equal(tree[name].read(), dataset[()]), (options, name)
        assert np.array_equal(tree["edges"][1090:1110, 990:1010], file["edges"][1090:1110, 990:1010])


def damage_is_found_by_any_read(path):
    """Also by one that stops before the stream's checksum, as any read of a chunk at an edge does."""
    stream = bytearray(zlib.compress(pattern((1 << 20,), "i4").tobytes(), 0))
    stream[20] ^= 1
    for size in (1 << 20, 1000):
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("w", (size,), "i4", chunks=(1 << 20,), maxshape=(None,), compression="gzip")
            dataset.id.write_direct_chunk((0,), bytes(stream))
        for index in (np.s_[:], np.s_[:10]):
            try:
                shardscope.open(path)["w"][index]
            except shardscope.errors.CorruptError as error:
                assert "incorrect data check" in str(error)
            else:
                raise AssertionError(f"{index} of {size} was read")


def cost_of_a_huge_chunk(path, **filters):
    """How often the file is read, and by how much memory grows."""
    values = np.zeros((80, MIB), np.uint8)
    values[:, :20000] = np.random.default_rng(0).integers(0, 256, (80, 20000))
    with h5py.File(path, "w") as file:
        file.create_dataset("w", data=values, chunks=values.shape, compression="gzip", compression_opts=1, **filters)
    result = path.with_suffix(".safetensors")
    read, grown = map(int, subprocess.check_output([sys.executable, "-c", CONVERT, path, result]).split())
    assert np.array_equal(shardscope.restore(result)["w"], values)
    return read / path.stat().st_size, grown


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    values_are_those_of_h5py(folder / "old.h5")
    values_are_those_of_h5py(folder / "new.h5", libver=("v110", "v110"))
    values_are_those_of_h5py(folder / "user-block.h5", userblock_size=512)
    damage_is_found_by_any_read(folder / "damaged.h5")
    reads, grown = cost_of_a_huge_chunk(folder / "gzip.h5")
    assert reads < 1.5 and grown < 40 * MIB, (reads, grown)
    reads, _ = cost_of_a_huge_chunk(folder / "other.h5", fletcher32=True)
    assert 0.9 < reads < 1.5, reads
