"""Recipes that suit their source's order badly: how often each byte is read, at two sizes."""

import json
import os
import statistics
import struct
import subprocess
import zipfile
from pathlib import Path

from harness import Case, remove

MIB = 1 << 20
COLUMNS = 8192
SLICES = """
import sys, shardscope
tensor = shardscope.open(sys.argv[1])["w"]
for row in range(0, len(tensor), len(tensor) // 64):
    tensor[row]
"""


def write_noise(stream, size):
    for done in range(0, size, MIB):
        stream.write(os.urandom(min(MIB, size - done)))


def safetensors(path, size, shape):
    header = json.dumps({"w": {"dtype": "I32", "shape": shape, "data_offsets": [0, size]}}).encode()
    with path.open("wb") as stream:
        stream.write(struct.pack("<Q", len(header)) + header)
        write_noise(stream, size)
    return path


def deflated_npz(path, shapes):
    """Noise does not shrink, so the file's bytes count as the tensor's."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for name, (size, shape) in shapes.items():
            header = f"{{'descr': '<i4', 'fortran_order': False, 'shape': {tuple(shape)}, }}".encode().ljust(117)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(b"\x93NUMPY\1\0" + struct.pack("<H", 118) + header + b"\n")
                write_noise(member, size)
    return path


def jobs(bench, size):
    """Gives the name, the command, and the bytes that it needs. A job's source lasts until the next is asked for."""
    rows, work = size // 4 // COLUMNS, bench.work / "rereads"
    remove(work)
    work.mkdir()

    def command(source, destination, *words):
        return [bench.shardscope, "reshard" if "--ranks" in words else "restore", source, destination, *words]

    def saved(source, *words):
        remove(work / "saved")
        subprocess.run(map(str, command(source, work / "saved", *words)), check=True, capture_output=True)
        return work / "saved"

    def job(source, *words):
        return command(source, bench.out, "--threads", 8, *words)

    def by_peer(environment, writer):
        remove(work / "saved")
        subprocess.run(
            map(str, bench.peer(environment, "awkward_sources.py", writer, work / "saved", rows, COLUMNS)), check=True
        )
        return work / "saved"

    matrix = safetensors(work / "matrix.safetensors", size, [rows, COLUMNS])
    pairs = ["--reshape", f"w={rows},{COLUMNS // 2},2", "--unstack", "w=2:w{}"]
    yield "split interleaved columns", job(matrix, *pairs), size
    native = saved(matrix)
    yield "transpose a native tensor", job(native, "--transpose", "w=1,0"), size
    rope = [
        "--reshape",
        f"w={rows // 128},64,2,{COLUMNS}",
        "--transpose",
        "w=0,2,1,3",
        "--reshape",
        f"w={rows},{COLUMNS}",
    ]
    yield "reorder it for RoPE", job(native, *rope), size
    layers = size // 100 // (64 * 256 * 4) * 64
    stacked = ["--resize", f"w={layers * 100 * 256 // COLUMNS},{COLUMNS}", "--reshape", f"w={layers},100,256"]
    yield "unstack 100 layers on axis 1", job(saved(matrix, *stacked), "--unstack", "w=1:l{}"), layers * 100 * 1024
    columns = saved(matrix, "--ranks", 64, "--shard", "w=-,ranks")
    yield "join 64 native column shards", job(columns, "--ranks", 1), size
    yield "the same in 4 MiB", job(columns, "--ranks", 1, "--memory", "4MiB"), size
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 4]
    to_columns = job(saved(matrix, "--ranks", 8), "--ranks", 4, "--shard", "w=-,ranks")
    yield "rows to columns on 4 MPI processes", launcher + to_columns, size
    python = subprocess.check_output(
        [Path(__file__).resolve().parent.parent / "environment", "python"], text=True
    ).strip()
    for name in ("torch", "dcp"):
        slices = ["env", f"PYTHONPATH={bench.build / 'python'}", python, "-c", SLICES, saved(matrix, "--to", name)]
        yield f"64 slices of a {name} tensor from Python", slices, size
    remove(matrix)

    one_chunk = deflated_npz(work / "layers.npz", {"w": (layers * 100 * 1024, [100, layers, 256])})
    yield "unstack 100 layers from one compressed chunk", job(one_chunk, "--unstack", "w=0:l{}"), layers * 100 * 1024
    yield "transpose a compressed chunk", job(one_chunk, "--transpose", "w=2,1,0"), layers * 100 * 1024
    count = size // MIB * 4
    small = deflated_npz(work / "small.npz", {f"l{i}": (MIB // 4, [64, 1024]) for i in range(count)})
    yield (
        "stack and reshape an npz's members",
        job(small, "--stack", "w=1:l{}", "--reshape", f"w={count * 16},4096"),
        size,
    )
    yield "one gzip HDF5 chunk", job(by_peer("torch", "gzip_chunk")), size
    yield (
        "Orbax by columns on 512 devices, in 1 MiB",
        job(by_peer("jax", "by_columns"), "--ranks", 1, "--memory", "1MiB"),
        size,
    )
    remove(work)


def bytes_read():
    """By this process and the children that it has waited for, from files, pipes and sockets."""
    return int(Path("/proc/self/io").read_text().split()[1])


def rereads(bench):
    print("\n### Reads of each byte\n\n| Job | Size | Reads | Median | Peak memory |\n|---|---|---|---|---|")
    for size in (96 * MIB, 384 * MIB):
        for name, command, needed in jobs(bench, size):
            case, reads = Case(name, command), []
            for _ in range(bench.repeats):
                remove(bench.out)
                before = bytes_read()
                case.run()
                reads.append((bytes_read() - before) / needed)
            figures = f"{statistics.median(reads):.2f} | {case.median:.2f} s | {case.peak_bytes / MIB:.0f} MiB"
            print(f"| {name} | {needed / MIB:.0f} MiB | {figures} |", flush=True)
    remove(bench.out)


BENCHMARKS = [rereads]
