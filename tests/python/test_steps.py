import json

import numpy as np
import pytest

import shardscope

pytestmark = pytest.mark.filterwarnings("error")


def trainer_step(folder, rate):
    shardscope.save({"w": np.ones(3, np.float32)}, folder / "model.safetensors")
    shardscope.save({"param_groups": [{"lr": rate}]}, folder / "optimizer.pt")
    shardscope.save({"last_epoch": 5}, folder / "scheduler.pt")
    shardscope.save({"python": 1}, folder / "rng_state.pth")
    shardscope.save({"seed": 1}, folder / "training_args.bin", to="torch")
    (folder / "trainer_state.json").write_text(json.dumps({"global_step": 5}))
    return folder


def test_a_trainers_step_is_opened_compared_and_written_whole(tmp_path):
    a, b = trainer_step(tmp_path / "a/checkpoint-5", 0.5), trainer_step(tmp_path / "b/checkpoint-5", 0.25)
    assert list(shardscope.open(a)) == ["w"] and shardscope.open(a, step=True)["trainer_state/global_step"] == 5
    assert shardscope.restore(a, step=True)["scheduler"] == shardscope.restore(a, to="same")["scheduler"]

    models = shardscope.diff(a, b)
    assert models.same and "optimizer.pt" in repr(models) and "step=True" in repr(models) and "--" not in repr(models)
    assert shardscope.diff(a, b, step=True).changes == {"optimizer/param_groups/0/lr": "changed"}

    copy = tmp_path / "c/checkpoint-5"
    shardscope.reshard(a, copy, to="same")
    assert shardscope.diff(a, copy, recipe=shardscope.Recipe(to="same")).same and shardscope.verify(copy)
    (copy / "optimizer.pt").write_bytes(b"")
    assert not shardscope.verify(copy)
