"""Orbax's CheckpointManager resumes from a step that `--to same` cut for another mesh."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

WIDE = Mesh(np.array(jax.devices()).reshape(4, 2), ("data", "model"))
SMALL = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("data", "model"))
OPTIMIZER = optax.adam(0.1)


def fresh(mesh):
    weights = jax.device_put(jnp.arange(32.0).reshape(8, 4) / 32, NamedSharding(mesh, P("data", "model")))
    state = {"weights": weights, "optimizer": OPTIMIZER.init(weights)}
    return jax.tree.map(lambda leaf: leaf if leaf.ndim else jax.device_put(leaf, NamedSharding(mesh, P())), state)


def train(state, steps):
    losses = []
    for _ in range(steps):
        loss, gradient = jax.value_and_grad(lambda weights: jnp.sum(jnp.sin(weights) ** 2))(state["weights"])
        change, moments = OPTIMIZER.update(gradient, state["optimizer"])
        state = {"weights": state["weights"] + change, "optimizer": moments}
        losses.append(float(loss))
    return state, losses


def resumed(folder, saved):
    with ocp.CheckpointManager(folder / "run") as manager:
        manager.save(3, args=saved)
    new = folder / "new"
    command = [
        sys.argv[1],
        "reshard",
        folder / "run",
        new / "3",
        "--mesh",
        "data=2,model=2",
        "--to",
        "same",
        "--verify",
    ]
    subprocess.run(command, check=True)
    manager = ocp.CheckpointManager(new)
    assert manager.latest_step() == 3
    return manager


halfway, _ = train(fresh(WIDE), 3)
_, expected = train(halfway, 3)
with tempfile.TemporaryDirectory() as scratch:
    lone = resumed(Path(scratch, "lone"), ocp.args.StandardSave(halfway))
    np.testing.assert_allclose(
        train(lone.restore(3, args=ocp.args.StandardRestore(fresh(SMALL))), 3)[1], expected, 1e-6
    )

    items = ocp.args.Composite(state=ocp.args.StandardSave(halfway), progress=ocp.args.JsonSave({"seen": [3, 1.5]}))
    several = resumed(Path(scratch, "items"), items)
    wanted = ocp.args.Composite(state=ocp.args.StandardRestore(fresh(SMALL)), progress=ocp.args.JsonRestore())
    restored = several.restore(3, args=wanted)
    assert restored.progress == {"seen": [3, 1.5]}
    np.testing.assert_allclose(train(restored.state, 3)[1], expected, 1e-6)
    assert several.restore(3).state["weights"].sharding.mesh.devices.shape == (2, 2)
