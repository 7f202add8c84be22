import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import shardscope
from shardscope import _tree, errors


def test_the_tree_is_a_mapping_by_key_number_and_path(state, saved):
    tree = shardscope.open(saved)
    assert (tree.format, tree.ranks, list(tree)) == ("hdf5", 3, ["model", "optimizer", "step"])
    assert tree["optimizer"][-1]["lr"] == tree["optimizer/1/lr"] == 0.1 and "nothing" not in tree
    assert list(tree["optimizer"].leaves()) == ["0", "1/lr"]
    assert np.array_equal(tree["model"]["w"], state["model"]["w"])
    with pytest.raises(errors.NotFoundError, match="did you mean 'optimizer'"):
        tree["optimiser"]


@pytest.mark.parametrize("band_bytes", [16, 1 << 20])
def test_indexing_is_numpys(tmp_path, monkeypatch, band_bytes):
    monkeypatch.setattr(_tree, "BAND_BYTES", band_bytes)
    array = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    shardscope.save({"t": array}, tmp_path / "c", mesh="a=2,b=2", shard={"*": "a,-,b"})
    tensor = shardscope.open(tmp_path / "c")["t"]
    choose = random.Random(0).choice
    bounds = [None, 0, 1, 3, -2, 9]
    for _ in range(400):
        parts = [choose([0, -1, 4, 5, None, ..., [3, -1], [], np.arange(5) > 2]) for _ in range(3)]
        parts += [slice(choose(bounds), choose(bounds), choose([None, 2, -1, -3])) for _ in range(3)]
        index = tuple(choose(parts) for _ in range(choose([1, 2, 3, 4])))
        try:
            wanted = array[index]
        except IndexError:
            with pytest.raises(IndexError):
                tensor[index]
            continue
        found = tensor[index]
        assert type(found) is type(wanted) and found.shape == wanted.shape and (found == wanted).all(), index


def test_names_stay_text_in_terminals_and_notebooks(tmp_path):
    shardscope.save({"<img onerror=x>\x1b[2J": np.zeros((2, 3), np.float32), "s": "<b>\x07"}, tmp_path / "c")
    tree = shardscope.open(tmp_path / "c")
    assert "\x1b" not in repr(tree) and "\x07" not in repr(tree) and "float32[2, 3], 24 B" in repr(tree)
    assert "<img" not in tree._repr_html_() and "&lt;img" in tree._repr_html_()


def test_the_type_stub_is_current(tmp_path):
    fresh = tmp_path / "_core.pyi"
    sources = Path(__file__).parents[2] / "core" / "python"
    generate = [sys.executable, "-B", "-m", "nanobind.stubgen", "-q", "-m", "shardscope._core"]
    subprocess.run([*generate, "-p", sources / "stub_patterns.txt", "-o", fresh], check=True)
    assert fresh.read_text() == (sources / "shardscope" / "_core.pyi").read_text(), "build the target python_stub"
