"""`stats` and `diff` agree with NumPy in float64, on every dtype."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

ROWS, COLUMNS = 67, 131
ML = "int2 int4 uint2 uint4 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz"
ML += " float8_e5m2 float8_e5m2fnuz float8_e8m0fnu bfloat16"
PLAIN = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
TORCH_ONLY = ["complex32", "float4_e2m1fn_x2"]
random = np.random.default_rng(0)


def elements(name):
    """Any bit pattern may occur in the narrowest types. Gives the bytes and the numbers."""
    shape = (ROWS, COLUMNS)
    if name == "complex32":
        parts = random.normal(size=(*shape, 2)).astype(np.float16)
        return parts.tobytes(), parts.astype(np.float64).view(np.complex128)[..., 0]
    if name == "float4_e2m1fn_x2":
        pairs = random.integers(256, size=shape, dtype=np.uint8)
        low, high = ((half & 15).view(ml_dtypes.float4_e2m1fn).astype(np.float64) for half in (pairs, pairs >> 4))
        return pairs.tobytes(), low + 1j * high
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    if name == "bfloat16" or (dtype.kind in "fc" and dtype.itemsize > 2):
        array = random.normal(0, 3, shape) + (1j * random.normal(size=shape) if dtype.kind == "c" else 0)
        array[: ROWS // 3] += 1000
        array[-3:, ::5] = 0
        array = array.astype(dtype)
        array.flat[random.integers(2500, 3500, size=6)] = [np.nan, np.inf, -np.inf, 0, 0, np.nan]
    else:
        bits = {"bool": 1, "int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4}.get(name, 8)
        array = random.integers(1 << bits, size=(ROWS, COLUMNS * dtype.itemsize), dtype=np.uint8).view(dtype)
    return array.tobytes(), array.astype(np.complex128 if dtype.kind == "c" else np.float64)


def run(*words, status=0):
    done = subprocess.run([sys.argv[1], *map(str, words), "--json"], capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return {leaf["path"]: leaf for leaf in json.loads(done.stdout)["leaves"]}


def save(folder, tensors):
    raw = folder.with_suffix(".raw")
    raw.mkdir()
    for name, (data, _) in tensors.items():
        (raw / name).write_bytes(data)
    writer = Path(sys.argv[1]).parent.parent / "test-bin" / "save_raw_tensors"
    subprocess.run([writer, raw, folder, str(ROWS), str(COLUMNS)], check=True)


def check_statistics(name, found, numbers):
    if name == "float4_e2m1fn_x2":
        numbers = np.stack([numbers.real, numbers.imag])
    elif np.iscomplexobj(numbers):
        numbers = np.abs(numbers)
    finite = numbers[np.isfinite(numbers)]
    counts = [numbers.size, (numbers == 0).sum(), np.isnan(numbers).sum(), np.isinf(numbers).sum()]
    assert [found[key] for key in ("count", "zeros", "nans", "infs")] == counts, (name, found)
    wanted = [finite.min(), finite.max(), finite.std(), np.linalg.norm(finite)]
    np.testing.assert_allclose([found[key] for key in ("min", "max", "std", "norm")], wanted, 1e-12, err_msg=name)
    assert abs(found["mean"] - finite.mean()) <= 1e-14 * np.abs(finite).mean(), (name, found)


def check_diff(name, found, a, b, atol, rtol):
    differs = ~np.isclose(a, b, rtol=rtol, atol=atol, equal_nan=True)
    both_finite = np.isfinite(a) & np.isfinite(b)
    assert found["differing"] == differs.sum() and found["not_finite"] == (differs & ~both_finite).sum(), (name, found)
    assert found["change"] == ("changed" if differs.any() else "same"), (name, found)
    assert found.get("first_at") == (np.argwhere(differs)[0].tolist() if differs.any() else None), (name, found)
    gap = np.abs(a - b)
    for key, errors in (("max_abs", gap), ("max_rel", gap / np.abs(b))):
        errors = np.where(both_finite & (a != b), errors, 0)
        at = tuple(found[key + "_at"])
        np.testing.assert_allclose([float(found[key]), errors[at]], errors.max(), 1e-12, err_msg=name)


with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
    folder = Path(scratch)
    first, second = ({name: elements(name) for name in [*ML.split(), *PLAIN.split(), *TORCH_ONLY]} for _ in "ab")
    save(folder / "a", first)
    save(folder / "b", second)
    run("reshard", folder / "a", folder / "cut", "--mesh", "dp=2,tp=3", "--shard", "*=dp,tp")

    whole, by_shard = run("stats", folder / "a"), run("stats", folder / "cut", "--shards")
    for name, (_, numbers) in first.items():
        check_statistics(name, whole[name], numbers)
        check_statistics(name, by_shard[name], numbers)
        assert len(by_shard[name]["shards"]) == 6
        for shard in by_shard[name]["shards"]:
            box = tuple(slice(start, start + size) for start, size in zip(shard["offset"], shard["shape"], strict=True))
            check_statistics(name, shard, numbers[box])

    assert all(leaf["differing"] == 0 for leaf in run("diff", folder / "a", folder / "cut").values())
    for atol, rtol in [(0, 0), (1.1, 0), (0.3, 0.0037), (0, 1.7)]:
        found = run("diff", folder / "cut", folder / "b", "--atol", atol, "--rtol", rtol, status=1)
        for name in first:
            check_diff(name, found[name], first[name][1], second[name][1], atol, rtol)
