import gc
import os
from pathlib import Path

import numpy as np
import pytest

import shardscope
from shardscope.errors import CorruptError, UsageError


@pytest.fixture
def values():
    random = np.random.default_rng(2)
    return {"w": random.random((300, 200), np.float32), "b": random.integers(0, 99, 50_000, np.int16)}


def mappings_in(folder):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in lines if str(folder) in line]


def mapped(tree, folder):
    return {name for name, array in tree.items() if any(array.ctypes.data in span for span in mappings_in(folder))}


def same(ours, theirs):
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("name", ["native", "a.safetensors"])
def test_a_file_is_mapped_once_and_privately(values, tmp_path, name):
    shardscope.save(values, tmp_path / name)
    tree = shardscope.restore(tmp_path / name, mmap=True)
    assert same(tree, values) and mapped(tree, tmp_path) == {"w", "b"} and len(mappings_in(tmp_path)) == 1
    tree["w"] += 1
    assert same(shardscope.restore(tmp_path / name, mmap=True), values) and shardscope.verify(tmp_path / name).ok
    b = tree["b"]
    del tree
    gc.collect()
    assert np.array_equal(b, values["b"])
    del b
    assert not mappings_in(tmp_path)


def test_what_is_changed_or_in_pieces_is_read(values, tmp_path):
    shardscope.save(values, tmp_path / "one")
    cast = shardscope.restore(tmp_path / "one", mmap=True, cast={"w": "float64"}, rename={"b": "c"})
    assert same(cast, {"w": values["w"], "c": values["b"]}) and mapped(cast, tmp_path) == {"c"}
    turned = shardscope.restore(tmp_path / "one", mmap=True, transpose={"w": "1,0"})
    assert np.array_equal(turned["w"], values["w"].T) and mapped(turned, tmp_path) == {"b"}
    shardscope.save(values, tmp_path / "three", ranks=3)
    joined = shardscope.restore(tmp_path / "three", mmap=True)
    assert same(joined, values) and not mapped(joined, tmp_path)


def test_what_is_not_stored_as_it_is_used_is_read(values, tmp_path):
    w = values["w"]
    np.savez_compressed(tmp_path / "deflated.npz", w=w)
    np.save(tmp_path / "swapped.npy", w.astype(">f4"))
    np.save(tmp_path / "fortran.npy", np.asfortranarray(w))
    header = b'{"w":{"dtype":"F32","shape":[300,200],"data_offsets":[0,240000]}}'.ljust(73)
    (tmp_path / "unaligned.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + w.tobytes())
    for path in tmp_path.iterdir():
        tree = shardscope.restore(path, mmap=True)
        assert np.array_equal(tree["w"] if isinstance(tree, dict) else tree, w) and not mappings_in(tmp_path)


def test_open_maps_each_read_that_is_one_run(values, tmp_path):
    shardscope.save({"model": values}, tmp_path / "saved", ranks=2)
    w = shardscope.open(tmp_path / "saved", mmap=True)["model"]["w"]
    indices = {"rows": np.s_[160:290], "columns": np.s_[:150, :190], "across": np.s_[100:250], "small": np.s_[3]}
    parts = {name: w[index] for name, index in indices.items()}
    assert same(parts, {name: values["w"][index] for name, index in indices.items()})
    assert mapped(parts, tmp_path) == {"rows"}
    parts["rows"].fill(0)
    assert np.array_equal(w[160:290], values["w"][160:290])


def test_it_checks_no_checksum_but_never_maps_a_changed_file(values, tmp_path):
    path = tmp_path / "saved"
    shardscope.save(values, path)
    file = max(path.iterdir(), key=lambda file: file.stat().st_size)
    data = bytearray(file.read_bytes())
    data[data.index(values["w"].tobytes()[:64])] ^= 1
    file.write_bytes(data)
    with pytest.raises(CorruptError):
        shardscope.restore(path)
    assert (shardscope.restore(path, mmap=True)["w"] != values["w"]).sum() == 1
    w = shardscope.open(path, mmap=True)["w"]
    w.read()
    os.truncate(file, 5000)
    with pytest.raises(CorruptError):
        w.read()


def test_it_makes_new_tensors_on_the_cpu(saved, state):
    for options in ({"like": state}, {"device": "cuda"}):
        with pytest.raises(UsageError, match="mmap=True"):
            shardscope.restore(saved, mmap=True, **options)
