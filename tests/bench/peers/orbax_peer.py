"""What a person would write with Orbax: `make DIR`, `ls DIR`, or `reshard DIR OUT`, which prints its own time."""

import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import sys
import time

import jax
import numpy as np
import orbax.checkpoint as ocp


def rows(devices: int) -> jax.sharding.NamedSharding:
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:devices]), ("ranks",))
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("ranks"))


def make(folder: str) -> None:
    """Llama-shaped weights and two Adam moments, 2 GiB in all."""
    width, hidden = 1024, 2816
    layer = {"input_norm": (width,), "post_norm": (width,), "q_proj": (width, width), "o_proj": (width, width)}
    layer |= {"k_proj": (width // 4, width), "v_proj": (width // 4, width)}
    layer |= {"gate_proj": (hidden, width), "up_proj": (hidden, width), "down_proj": (width, hidden)}
    model = {"embed_tokens": (32000, width), "lm_head": (32000, width), "layers": [layer] * 10}
    random = np.random.default_rng(1)
    state = jax.tree.map(
        lambda shape: jax.device_put(random.standard_normal(shape, np.float32), rows(8)),
        {"model": model, "optimizer": {"mu": model, "nu": model}},
        is_leaf=lambda node: isinstance(node, tuple),
    )
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder, state)


def ls(folder: str) -> None:
    for path, leaf in jax.tree.leaves_with_path(ocp.StandardCheckpointer().metadata(folder).item_metadata.tree):
        print(jax.tree_util.keystr(path), leaf.dtype, leaf.shape)


def reshard(folder: str, out: str) -> None:
    sharding = rows(4)
    start = time.perf_counter()
    with ocp.StandardCheckpointer() as checkpointer:
        saved = checkpointer.metadata(folder).item_metadata.tree
        target = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), saved)
        checkpointer.save(out, checkpointer.restore(folder, target))
    os.sync()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    {"make": make, "ls": ls, "reshard": reshard}[sys.argv[1]](*sys.argv[2:])
