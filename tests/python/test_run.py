import collections
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import shardscope
from shardscope import PerRank, Run, errors

pytestmark = pytest.mark.filterwarnings("error")


def state_at(step):
    return {"w": np.full(1000, step, np.float32), "step": step}


def train(folder, steps, keep=3):
    with Run(folder, keep) as run:
        for step in steps:
            run.save(step, state_at(step))


def names(folder):
    return sorted(name for name in os.listdir(folder) if name != ".shardscope-run")


def rank_file(step):
    return next(step.glob("rank-*"))


def flip_a_value(step, value):
    data = bytearray(rank_file(step).read_bytes())
    data[data.index(np.full(8, value, np.float32).tobytes())] ^= 1
    rank_file(step).write_bytes(data)


def program(folder, text):
    start = f"import os, shutil, numpy as np, shardscope\nrun = shardscope.Run({str(folder)!r}, keep=1)\n"
    command = [sys.executable, "-B", "-c", start + textwrap.dedent(text)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_it_keeps_the_last_steps_as_they_were_when_save_returned(tmp_path):
    state = state_at(0) | {"log": []}
    with Run(tmp_path / "run", keep=2) as run:
        assert run.resume(state) is None and not (tmp_path / "run").exists()
        for step in range(8, 12):
            state["w"][:] = state["step"] = step
            run.save(np.int64(step), state)
            state["w"][:] = -1
            state["log"].append(step)
    assert names(tmp_path / "run") == ["step-10", "step-11"]

    log = []
    fresh = state_at(0) | {"log": log}
    weights = fresh["w"]
    assert Run(tmp_path / "run").resume(fresh) == 11
    assert (weights == 11).all() and fresh["step"] == 11 and log == [8, 9, 10]
    train(tmp_path / "run", [12, 13], keep=None)
    assert len(names(tmp_path / "run")) == 4


def test_state_that_starts_empty_takes_the_saved_structure(tmp_path):
    class Optimizer:
        def __init__(self, **state):
            self.state = state

        def state_dict(self):
            return {"state": self.state.get("state", {}), "best": self.state.get("best")}

        def load_state_dict(self, state):
            self.state = state

    used = Optimizer(state={0: {"m": np.arange(3.0), "betas": (0.9, 0.99)}, 2: {}}, best=np.ones(2))
    with Run(tmp_path) as run:
        run.save(1, {"optimizer": used, "seen": {4}, "log": [], "in": [{"a/b": [1.5, 2.5]}], "own": PerRank([7])})
    fresh = {"optimizer": Optimizer(), "seen": set(), "log": [1, 2], "in": [{"a/b": [0]}], "own": PerRank(None)}
    assert Run(tmp_path).resume(fresh) == 1
    np.testing.assert_equal(fresh.pop("optimizer").state, used.state)
    assert fresh == {"seen": {4}, "log": [], "in": [{"a/b": [1.5, 2.5]}], "own": PerRank([7])}


def test_a_number_takes_the_saved_type(tmp_path):
    saved = {"best": 0.75, "since": 3, "limit": None, "log": [0.5, "x"]}
    with Run(tmp_path) as run:
        run.save(1, saved)
    state = {"best": 0, "since": None, "limit": 1.5, "log": [None, 2]}
    assert run.resume(state) == 1 and state == saved


def test_what_is_skipped_keeps_its_value_in_any_container(tmp_path):
    pair = collections.namedtuple("pair", "a b")
    with Run(tmp_path) as run:
        run.save(1, {"pair": pair(1, 2)})
    state = {"pair": pair(8, 9)}
    assert run.resume(state, skip="pair/a") == 1 and state == {"pair": pair(8, 2)}


def test_resume_takes_the_rules_of_restore(tmp_path):
    with Run(tmp_path) as run:
        run.save(1, state_at(1) | {"log": [1, 2]})
    state = {"v": np.zeros(1000, np.float32), "step": 0, "old": []}
    with pytest.raises(errors.ConflictError):
        run.resume(state)
    assert state["step"] == 0
    assert run.resume(state, rename={"w": "v", "log": "old"}, skip="step") == 1
    assert (state["v"] == 1).all() and state["step"] == 0 and state["old"] == [1, 2]
    with pytest.raises(errors.ConflictError, match="skip all of 'log'"):
        run.resume(state_at(0) | {"log": []}, skip="log/1")
    state = state_at(0) | {"log": [9]}
    assert run.resume(state, skip="log/0") == 1 and state["log"] == [9, 2]
    state = {"step": 0, "new": 5}
    assert run.resume(state, strict=False, skip="new") == 1 and state == {"step": 1, "new": 5}


@pytest.mark.parametrize("damage", ["flipped", "truncated", "no rank file", "no manifest", "emptied"])
def test_a_damaged_step_is_passed_over_and_saved_again(tmp_path, damage):
    train(tmp_path, [1, 2])
    step = tmp_path / "step-2"
    {
        "flipped": lambda: flip_a_value(step, 2),
        "truncated": lambda: os.truncate(rank_file(step), 100),
        "no rank file": rank_file(step).unlink,
        "no manifest": (step / "manifest.json").unlink,
        "emptied": lambda: [file.unlink() for file in step.iterdir()],
    }[damage]()
    state, run = state_at(0), Run(tmp_path)
    with pytest.warns(UserWarning, match="passed over .*step-2"):
        assert run.resume(state) == 1
    assert (state["w"] == 1).all()
    if damage in ("no manifest", "emptied"):
        with pytest.warns(UserWarning, match="was in the way"):
            run.save(2, state_at(20))
    else:
        run.save(2, state_at(20))
    assert run.resume(state) == 2 and state["step"] == 20


def test_damaged_steps_do_not_count_among_those_kept(tmp_path):
    train(tmp_path, [1, 2, 3])
    flip_a_value(tmp_path / "step-3", 3)
    rank_file(tmp_path / "step-2").unlink()
    with Run(tmp_path, keep=2) as run:
        with pytest.warns(UserWarning, match="passed over"):
            assert run.resume(state_at(0)) == 1
        run.save(4, state_at(4))
        run.wait()
        assert "step-1" in names(tmp_path)
        run.save(5, state_at(5))
    assert names(tmp_path) == ["step-4", "step-5"]


def test_a_run_with_no_sound_step_does_not_start_afresh(tmp_path):
    train(tmp_path, [1])
    flip_a_value(tmp_path / "step-1", 1)
    state = state_at(0)
    with pytest.raises(errors.CorruptError, match="no sound step"):
        Run(tmp_path).resume(state)
    assert not state["w"].any()


def test_it_deletes_only_what_it_wrote(tmp_path):
    folder = tmp_path / "run"
    train(tmp_path / "other", [3])
    train(folder, [4, 5, 6])
    shardscope.save(state_at(1), folder / "step-1")
    shutil.copytree(folder / "step-4", folder / "step-2")
    shutil.copytree(tmp_path / "other/step-3", folder / "step-3")
    (folder / "step-4").rename(tmp_path / "moved")
    (folder / "step-4").symlink_to(tmp_path / "moved")
    (folder / "step-5/scores.txt").write_text("0.9")
    (folder / "log.txt").touch()
    with pytest.warns(UserWarning, match="step-5 is not deleted"):
        train(folder, [7], keep=1)
    assert names(folder) == ["log.txt", *(f"step-{step}" for step in (1, 2, 3, 4, 5, 7))]
    with pytest.raises(errors.UsageError, match="did not write"):
        train(folder, [1])
    assert shardscope.verify(folder / "step-1") and shardscope.verify(folder / "step-4")


def test_after_a_rollback_the_new_steps_are_the_run(tmp_path):
    train(tmp_path, [10, 20, 30, 40], keep=None)
    state, run = state_at(0), Run(tmp_path, keep=2)
    with pytest.raises(errors.NotFoundError, match="no step 15"):
        run.resume(state, at=15)
    assert run.resume(state, at=10) == 10 and state["step"] == 10
    with pytest.warns(UserWarning, match="went back to step 20, so step-30, step-40"), run:
        run.save(20, state_at(21))
    assert names(tmp_path) == ["set-aside", "step-10", "step-20"]
    assert Run(tmp_path).resume(state) == 20 and state["step"] == 21
    assert shardscope.restore(tmp_path)["step"] == 21 and shardscope.latest(tmp_path).name == "step-20"
    assert shardscope.restore(tmp_path / "set-aside/1")["step"] == 40


def test_a_failed_save_is_raised_once_and_deletes_nothing(tmp_path):
    train(tmp_path, [1])
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)\n"
    full += "run.save(2, {'w': np.ones(1 << 20)})\n"
    for call in ("run.wait()", "run.save(3, {'w': 1})", "with run: pass"):
        done = program(tmp_path, f"{full}try:\n {call}\nexcept shardscope.Error as e:\n print(e.__notes__)")
        assert done.returncode == 0 and "step-2 was being saved" in done.stdout, done
    done = program(tmp_path, full)
    assert done.returncode == 1 and "step-2 was not saved" in done.stderr
    assert names(tmp_path) == ["step-1"]
    assert program(tmp_path, "run.save(2, {'w': np.ones(1 << 20)})").returncode == 0
    assert names(tmp_path) == ["step-2"]


def test_a_kill_while_saving_or_deleting_leaves_a_sound_run(tmp_path):
    train(tmp_path, [1])
    while_saving = f"""
        import glob
        run.save(2, {{'w': np.zeros(1 << 25)}})
        while not glob.glob({str(tmp_path)!r} + '/.step-2*/new/*/rank*'): pass
        os.kill(os.getpid(), 9)"""
    assert program(tmp_path, while_saving).returncode == -signal.SIGKILL
    with pytest.warns(UserWarning, match="step-2: its save never finished"):
        assert Run(tmp_path).resume(state_at(0)) == 1

    while_deleting = """
        import sys
        sys.addaudithook(lambda event, _: event == 'os.remove' and os.kill(os.getpid(), 9))
        run.save(3, {'w': np.ones(1000, np.float32), 'step': 3})"""
    assert program(tmp_path, while_deleting).returncode == -signal.SIGKILL
    assert "step-1" not in names(tmp_path) and Run(tmp_path).resume(state_at(0)) == 3
    train(tmp_path, [4], keep=1)
    assert names(tmp_path) == ["step-4"] and os.listdir(tmp_path / ".shardscope-run") == ["id"]


def test_restore_of_a_run_waits_for_its_save_and_warns_of_a_step_passed_over(tmp_path):
    train(tmp_path, [1])
    shardscope.save_async({"w": np.zeros(1 << 22), "step": 2}, tmp_path / "step-2")
    assert shardscope.restore(tmp_path, skip="w")["step"] == 2
    rank_file(tmp_path / "step-2").unlink()
    with pytest.warns(UserWarning, match="passed over step-2") as caught:
        assert shardscope.restore(tmp_path, like=state_at(0))["step"] == 1
    assert caught[0].filename == __file__


def test_what_makes_no_sense_is_refused(tmp_path):
    for call in (
        lambda: Run(tmp_path, keep=0),
        lambda: Run(tmp_path).save(-1, {}),
        lambda: Run(tmp_path).save(1.5, {}),
        lambda: Run(tmp_path).save(state_at(1), 1),
        lambda: Run(tmp_path).save(1, {"f": print}),
        lambda: Run(tmp_path).resume((1, 2)),
    ):
        with pytest.raises(errors.UsageError):
            call()
    assert names(tmp_path) == []
