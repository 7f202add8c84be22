import numpy as np
import pytest
from small_llama import write_llama

import shardscope


def test_a_model_goes_to_megatron_and_back(tmp_path):
    weights = write_llama(tmp_path / "model")
    shardscope.convert(tmp_path / "model", tmp_path / "run", "megatron", mesh="tp=2")
    model = shardscope.open(tmp_path / "run").model
    assert (model["family"], model["layout"], model["heads"], model["head_size"]) == ("llama", "megatron", 2, 4)
    assert shardscope.diff(tmp_path / "run", tmp_path / "model", convert=True).same

    shardscope.convert(tmp_path / "run", tmp_path / "back", layers=[1, 0], dtype="fp16")
    kept = shardscope.open(tmp_path / "back")["model.layers.0.mlp.up_proj.weight"].read()
    np.testing.assert_array_equal(kept, weights["model.layers.1.mlp.up_proj.weight"].astype(np.float16), strict=True)


def test_a_missing_config_is_asked_for_by_its_keyword(tmp_path):
    write_llama(tmp_path / "model")
    shardscope.reshard(tmp_path / "model", tmp_path / "titan", as_="torchtitan")
    (tmp_path / "titan/config.json").unlink()
    assert shardscope.open(tmp_path / "model-native").model is None
    with pytest.raises(shardscope.errors.UsageError, match="config="):
        shardscope.convert(tmp_path / "titan", tmp_path / "out")
