import os
import subprocess

import numpy as np
import pytest

import shardscope


@pytest.fixture
def command():
    """Runs the command line, which tests/run names."""

    def run(*words):
        done = subprocess.run([os.environ["SHARDSCOPE"], *map(str, words)], capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def state():
    return {
        "model": {"w": np.arange(24, dtype=np.float32).reshape(6, 4), "b": np.arange(4, dtype=np.int16)},
        "optimizer": [np.full((6, 4), 0.5), {"lr": 0.1}],
        "step": 7,
    }


@pytest.fixture
def saved(state, tmp_path):
    shardscope.save(state, tmp_path / "saved", ranks=3)
    return tmp_path / "saved"
