"""Orbax restores what was written to a bucket, once s5cmd has copied it back."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp

import shardscope

sys.path.append(str(Path(__file__).parent.parent / "stores"))
from servers import Minio

tree = {"big": np.random.default_rng(0).random((3000, 1000), np.float32), "inner": {"ids": np.arange(7)}}
with Minio() as server, tempfile.TemporaryDirectory() as scratch:
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[variable]
    os.environ |= server.environment() | {"HOME": scratch}
    server.make_bucket("models")
    for ranks in (1, 3):
        shardscope.save(tree, f"s3://models/on-{ranks}", to="orbax", ranks=ranks, verify=ranks > 1)
        subprocess.run(server.s5cmd("cp", f"s3://models/on-{ranks}/*", f"{scratch}/on-{ranks}/"), check=True)
        like = {"big": np.zeros_like(tree["big"]), "inner": {"ids": np.zeros(7, np.int64)}}
        np.testing.assert_equal(ocp.StandardCheckpointer().restore(f"{scratch}/on-{ranks}", like), tree)
