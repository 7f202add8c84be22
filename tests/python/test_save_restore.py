import collections
import json
import math
import os
import signal
import struct
import threading

import ml_dtypes
import numpy as np
import pytest

import shardscope
from shardscope import PLACEHOLDER, errors


def exact(tree):
    if isinstance(tree, np.ndarray):
        return tree.dtype.name, tree.shape, tree.tolist() if tree.dtype == object else tree.tobytes()
    if isinstance(tree, dict):
        return type(tree), [(type(key), key, exact(value)) for key, value in tree.items()]
    if isinstance(tree, list | tuple):
        return type(tree), [exact(item) for item in tree]
    return type(tree), repr(tree)


def zeros_like(tree):
    if isinstance(tree, dict):
        return {key: zeros_like(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [zeros_like(item) for item in tree]
    return np.zeros_like(tree) if isinstance(tree, np.ndarray) else 0


@pytest.mark.filterwarnings("ignore:torch.load needs")
@pytest.mark.parametrize("format", ["hdf5", "torch"])
def test_a_tree_comes_back_exactly(tmp_path, format):
    bits = np.arange(256, dtype=np.uint8)
    tree = {
        "a/b%": collections.OrderedDict(z=np.zeros((0, 3)), y=np.array(2.5, np.float16)),
        "keys": {3: None, 1.5: True, None: b"\0\xff", "": "text"},
        "numbers": (2**100, -(2**63), math.nan, -0.0, [[], {}, ()]),
        "narrow": [bits.view(ml_dtypes.bfloat16), bits.view(ml_dtypes.float8_e4m3fn), bits > 7],
    }
    shardscope.save(tree, tmp_path / "c", to=format)
    assert exact(shardscope.restore(tmp_path / "c")) == exact(tree)


def test_strings_a_bare_tensor_and_odd_memory(tmp_path):
    grid = np.arange(12, dtype=">i4").reshape(3, 4)
    shardscope.save({"names": np.array(["a", "é"]), "swapped": grid.T[::-1]}, tmp_path / "c")
    found = shardscope.restore(tmp_path / "c")
    assert found["names"].tolist() == ["a", "é"] and found["swapped"].tolist() == grid.T[::-1].tolist()

    shardscope.save(grid, tmp_path / "bare")
    target = np.zeros((4, 6), ">i4")
    shardscope.restore(tmp_path / "bare", like=target.T[::2])
    assert target.T[::2].tolist() == grid.tolist() and not target.T[1::2].any()


def test_arrays_are_filled_in_place(state, saved):
    like = zeros_like(state)
    restored = shardscope.restore(saved, like=like)
    assert exact(restored) == exact(state) and restored["model"]["w"] is like["model"]["w"]


def test_a_placeholder_is_never_read(state, tmp_path):
    shardscope.save(state, tmp_path / "c", ranks=2, place={"model": "0", "optimizer": "1"})
    next((tmp_path / "c").glob("rank-00001*")).unlink()
    like = {"model": {"w": np.zeros((6, 4), np.float32), "b": ...}, "optimizer": PLACEHOLDER, "step": 0}
    wanted = {"model": {"w": state["model"]["w"], "b": ...}, "optimizer": ..., "step": 7}
    assert exact(shardscope.restore(tmp_path / "c", like=like)) == exact(wanted)
    assert shardscope.restore(tmp_path / "c", skip="optimizer")["optimizer"] == [..., {"lr": ...}]
    with pytest.raises(errors.CorruptError, match="rank-00001"):
        shardscope.restore(tmp_path / "c")


def test_a_conflict_touches_nothing(state, saved):
    for change, sentence in [
        ({"model": {"w": np.zeros((6, 4), np.float32), "b": np.zeros(5, np.int16)}}, r"model/b.*\[5\]"),
        ({"new": np.zeros(1)}, "'new' is wanted, but no source has it"),
        ({"model": {"w": np.zeros((6, 4), np.float32)}}, "'model/b' is saved, but not wanted"),
        ({"optimizer": []}, "empty container"),
    ]:
        like = zeros_like(state) | change
        with pytest.raises(errors.ConflictError, match=sentence):
            shardscope.restore(saved, like=like)
        assert not like["model"]["w"].any()
    assert shardscope.restore(saved, like={"step": 0}, strict=False) == {"step": 7}


def test_a_recipe_renames_transposes_and_casts(state, saved, tmp_path):
    shardscope.Recipe(root="model", rename={"^w$": "kernel"}, transpose={"kernel": "1,0"}).save(tmp_path / "r.json")
    like = {"kernel": np.zeros((4, 6), ml_dtypes.bfloat16), "b": ...}
    with pytest.warns(UserWarning, match="cannot hold every value"):
        shardscope.restore(saved, like=like, recipe=tmp_path / "r.json")
    assert like["kernel"].astype(np.float32).tolist() == state["model"]["w"].T.tolist()


def test_an_object_stands_for_its_state(tmp_path):
    class Counter:
        def __init__(self, **state):
            self.state = state

        def state_dict(self):
            return dict(self.state)

        def load_state_dict(self, state):
            self.state = state

    shardscope.save({"counter": Counter(a=1, b=2)}, tmp_path / "c")
    counter = Counter(a=0, b=0)
    assert shardscope.restore(tmp_path / "c", like={"counter": counter}, skip="counter/b") == {"counter": counter}
    assert counter.state == {"a": 1, "b": 0}


def test_what_cannot_be_saved_is_named_and_nothing_is_written(tmp_path):
    for tree, sentence in [
        ({"a": {"f": print}}, "'a/f'.*cannot be saved"),
        ({"a": {(1, 2): 0}}, "key must be"),
        ({1: 0, "1": 0}, "two keys"),
        ({"when": np.zeros(1, "datetime64[s]")}, "'when'.*datetime64"),
    ]:
        with pytest.raises(shardscope.Error, match=sentence):
            shardscope.save(tree, tmp_path / "c")
    assert not list(tmp_path.iterdir())


def test_errors_have_the_command_lines_sentences(state, saved, command):
    with pytest.raises(errors.UsageError) as caught:
        shardscope.restore(saved, skip="optimiser")
    assert command("restore", saved, saved.parent / "out", "--skip", "optimiser") == f"shardscope: {caught.value}\n"
    with pytest.raises(errors.UsageError, match="exists"):
        shardscope.save(state, saved)
    shardscope.save({"step": 8}, saved, overwrite=True)
    assert shardscope.restore(saved) == {"step": 8}


def test_save_async_has_copied_when_it_returns(tmp_path):
    weights = np.zeros(1 << 22)
    futures = []
    for step in range(3):
        futures.append(shardscope.save_async({"w": weights}, tmp_path / str(step)))
        weights += 1
    for step, future in enumerate(futures):
        future.result()
        assert (shardscope.restore(tmp_path / str(step))["w"] == step).all()
    with pytest.warns(RuntimeWarning, match="was not saved"), pytest.raises(errors.UsageError):
        shardscope.save_async({"w": weights}, tmp_path / "0").result()


def test_other_threads_run_meanwhile_and_ctrl_c_cancels(tmp_path):
    size = 8 << 30
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    source = tmp_path / "sparse.safetensors"
    source.write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(source, 8 + len(header) + size)

    def interrupt_once_it_writes():
        while not list(tmp_path.glob(".out*/new/out/*")):
            pass
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_it_writes, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        shardscope.reshard(source, tmp_path / "out", ranks=2)
    assert list(tmp_path.iterdir()) == [source]


def test_a_plan_is_made_saved_and_run(state, saved, tmp_path, command):
    plan = shardscope.plan(saved, ranks=2, skip="optimizer")
    assert plan.problems == [] and plan.verdicts["optimizer/0"] == "placeholder"
    assert (plan.bytes.read, plan.bytes.skipped) == (24 * 4 + 4 * 2, 24 * 8)
    plan.save(tmp_path / "plan.json", tmp_path / "out")
    assert "exactly once" in command("check", tmp_path / "plan.json")
    seen = []
    shardscope.Plan.load(tmp_path / "plan.json").run(progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (104, 104)
    assert shardscope.open(tmp_path / "out")["model/w"].shards == [(0, np.s_[0:3, 0:4]), (1, np.s_[3:6, 0:4])]
