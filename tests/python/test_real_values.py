import ml_dtypes
import numpy as np
import pytest

import shardscope

REAL = np.array([[0.5, 1], [-3, 12]], np.float32)


@pytest.fixture
def fp8(tmp_path):
    codes = np.array([[1, 2], [-1, 4]], ml_dtypes.float8_e4m3fn)
    shardscope.save({"a.weight": codes, "a.weight_scale": np.array([[0.5], [3]], np.float32)}, tmp_path / "fp8")
    return tmp_path / "fp8"


def test_a_tree_has_real_values_on_request(fp8):
    tree = shardscope.open(fp8, dequantize="float32")
    assert list(tree) == ["a.weight"]
    assert "real values" in tree.notes[0]
    np.testing.assert_array_equal(tree["a.weight"][1], REAL[1], strict=True)
    assert shardscope.open(fp8)["a.weight"][1, 1] == 4


def test_a_diff_sees_real_values_on_request(fp8, tmp_path):
    shardscope.save({"a.weight": REAL * 2}, tmp_path / "model")
    assert 'dequantize="float32"' in shardscope.diff(fp8, tmp_path / "model").lines[0]
    assert shardscope.diff(fp8, tmp_path / "model", dequantize="float32").relative_norms == {"a.weight": 0.5}


def test_top_shortens_only_the_lines(tmp_path):
    shardscope.save({"x": np.array([3.0, 5]), "y": np.array([3.0, 6])}, tmp_path / "a")
    shardscope.save({"x": np.array([3.0, 4]), "y": np.array([3.0, 4])}, tmp_path / "b")
    diff = shardscope.diff(tmp_path / "a", tmp_path / "b", top=1)
    assert list(diff.relative_norms.items()) == [("y", 0.4), ("x", 0.2)]
    assert len(diff.changes) == len(diff.lines) == 2
    assert diff.lines[1].endswith("relative norm 0.4")


def test_convert_does_not_go_with_a_recipe(fp8):
    with pytest.raises(shardscope.errors.UsageError, match="recipe"):
        shardscope.diff(fp8, fp8, convert=True, recipe=shardscope.Recipe())
