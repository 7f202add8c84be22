import os
import subprocess
from pathlib import Path

import numpy as np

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
