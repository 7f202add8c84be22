"""Writes one matrix of noise as only its own framework does: awkward_sources.py COMMAND PATH ROWS COLUMNS."""

import os
import sys

import numpy as np


def gzip_chunk(path, matrix):
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("w", data=matrix, chunks=matrix.shape, compression="gzip", compression_opts=0)


def by_columns(path, matrix):
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=512"
    import jax
    import orbax.checkpoint as ocp

    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(None, "x"))
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(path, {"w": jax.device_put(matrix, sharding)})


command, path, *shape = sys.argv[1:]
noise = np.random.default_rng(0).integers(-(2**31), 2**31, tuple(map(int, shape)), np.int32)
{"gzip_chunk": gzip_chunk, "by_columns": by_columns}[command](path, noise)
