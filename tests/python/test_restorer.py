import gc

import numpy as np
import pytest

import shardscope
from shardscope.errors import ConflictError, UsageError


def test_values_go_to_old_and_new_variables(saved, state):
    restorer = shardscope.Restorer()
    early = restorer.create("model/w", np.empty((4, 6), np.float32).T, lambda w: w.fill(-1))
    assert (early == -1).all()
    status = restorer.restore(saved).expect_partial()
    assert np.array_equal(early, state["model"]["w"]) and restorer.pending("model/b") == ("int16", (4,))
    with pytest.raises(ConflictError, match="model/b"):
        restorer.create("model/b", np.empty(5, np.int16))
    assert restorer.create("model/b", np.empty(4, np.int16), pytest.fail).tolist() == [0, 1, 2, 3]
    assert restorer.take("step") == 7 and restorer.take("step", "used") == "used"
    assert sorted(status.pending) == ["optimizer/0", "optimizer/1/lr"]
    status.require_existing_matched()
    with pytest.raises(ConflictError, match="optimizer/0"):
        status.require_consumed()
    with pytest.raises(UsageError, match="take"):
        restorer.create("step", 3)


def test_the_newest_wins_through_its_mapping(tmp_path):
    shardscope.save({"w": np.full(2, 1.0), "b": np.full(2, 2.0)}, tmp_path / "old")
    shardscope.save({"W": np.full(2, 3.0)}, tmp_path / "new")
    restorer = shardscope.Restorer()
    old = restorer.restore(tmp_path / "old")
    restorer.restore(tmp_path / "new", key_of=str.upper)
    assert [restorer.create(name, np.empty(2))[0] for name in "wb"] == [3, 2]
    assert old.shadowed == ["w"] and old.restored == ["b"]


def test_a_second_name_keeps_what_was_trained(saved):
    restorer = shardscope.Restorer()
    restorer.restore(saved).expect_partial()
    w = restorer.create("model/w", np.empty((4, 6), np.float32).T)
    w[...] = 9
    restorer.create("model/w", w)
    restorer.create("head", w, pytest.fail)
    assert (w == 9).all()


def test_dropped_values_are_warned_about(saved):
    restorer = shardscope.Restorer()
    restorer.restore(saved, key_of=lambda name, cycle=restorer: name)
    with pytest.warns(UserWarning, match="never restored"):
        del restorer
        gc.collect()
