import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import shardscope


def test_what_the_window_copies_runs(tmp_path):
    awkward = "a\"b'\\n\n*[é\U0001f600"
    path = tmp_path / awkward
    shardscope.save({"model": {"w": np.arange(3.0)}, awkward: 7, "optimizer": {awkward: np.ones(2)}}, path)
    program = Path(os.environ["SHARDSCOPE"]).parents[1] / "test-bin/desktop_tests"
    environment = {**os.environ, "SHARDSCOPE_COPY_FROM": str(path), "QT_QPA_PLATFORM": "offscreen"}
    subprocess.run([program, "copy_python"], env=environment, check=True)
    names = {}
    exec(Path(f"{path}.py").read_text(), names)
    state = names["state"]
    assert state["model"]["w"].tolist() == [0, 1, 2] and state[awkward] == 7 and state["optimizer"][awkward] is ...

    shardscope.save({"old": 1}, tmp_path / "part")
    exec(Path(f"{path}.job.py").read_text(), {})
    part = shardscope.restore(tmp_path / "part")
    assert part["model"]["w"].tolist() == [0, 1, 2] and part["optimizer"][awkward] is ...


def test_a_job_is_held_to_the_rank_memory(tmp_path):
    shardscope.save({"w": np.zeros(4)}, tmp_path / "in")
    with pytest.raises(shardscope.errors.ConflictError):
        shardscope.reshard(tmp_path / "in", tmp_path / "out", ranks=2, rank_memory=15)
    shardscope.reshard(tmp_path / "in", tmp_path / "out", ranks=2, rank_memory=16)
