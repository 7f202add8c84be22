"""Orbax restores what `--to orbax` writes, and training goes on from it on another mesh."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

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
TO_SMALL = ("--mesh", "data=2,model=2")
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(optax.linear_schedule(1e-2, 1e-3, 10)))
DTYPES = """bool int4 int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8_e3m4 float8_e4m3fn float8_e4m3fnuz
    float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz bfloat16 float16 float32 float64 complex64 complex128"""


def shardscope(*words: str | Path) -> None:
    subprocess.run([sys.argv[1], *words, "--verify"], check=True)


def save(path: Path, tree: Any) -> None:
    ocp.PyTreeCheckpointer().save(path, tree)


def is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def content(leaf: Any) -> Any:
    if isinstance(leaf, jax.Array | np.ndarray):
        array = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
        return isinstance(leaf, jax.Array), str(leaf.dtype), leaf.shape, array.tobytes()
    return type(leaf), leaf


def assert_identical(found: Any, wanted: Any) -> None:
    assert jax.tree.structure(found) == jax.tree.structure(wanted), (found, wanted)
    for (path, leaf), other in zip(jax.tree.leaves_with_path(found), jax.tree.leaves(wanted), strict=True):
        assert content(leaf) == content(other), (path, leaf, other)


def sharding_on(mesh: Mesh, leaf: Any) -> NamedSharding:
    return NamedSharding(mesh, [P(), P("model"), P("data", "model")][leaf.ndim])


def target_on(mesh: Mesh, tree: Any) -> Any:
    def abstract(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding_on(mesh, leaf))
        return leaf

    return jax.tree.map(abstract, tree)


def restored_without_target(path: Path) -> list[Any]:
    return [ocp.PyTreeCheckpointer().restore(path), ocp.StandardCheckpointer().restore(path)]


def restored_into(path: Path, target: Any) -> list[Any]:
    arguments = ocp.checkpoint_utils.construct_restore_args(target)
    return [
        ocp.PyTreeCheckpointer().restore(path, item=target, restore_args=arguments),
        ocp.StandardCheckpointer().restore(path, target),
    ]


@jax.jit
def step(state: dict[str, Any]) -> tuple[dict[str, Any], jax.Array]:
    key, batch_key = jax.random.split(state["key"])
    inputs = jax.random.normal(batch_key, (16, 8))

    def loss_of(layers: list[dict[str, jax.Array]]) -> jax.Array:
        hidden = inputs
        for layer in layers:
            hidden = jnp.tanh(hidden @ layer["kernel"] + layer["bias"])
        return jnp.mean((hidden - jnp.sin(inputs)) ** 2)

    loss, gradients = jax.value_and_grad(loss_of)(state["params"])
    updates, moments = OPTIMIZER.update(gradients, state["optimizer"], state["params"])
    return {"params": optax.apply_updates(state["params"], updates), "optimizer": moments, "key": key}, loss


def train(state: dict[str, Any], mesh: Mesh, steps: int) -> tuple[dict[str, Any], list[float]]:
    losses = []
    for _ in range(steps):
        state, loss = step(jax.tree.map(lambda leaf: jax.device_put(leaf, sharding_on(mesh, leaf)), state))
        losses.append(float(loss))
    return jax.tree.map(lambda leaf: jax.device_put(leaf, sharding_on(mesh, leaf)), state), losses


def training_resumes_on_a_smaller_mesh(folder: Path) -> None:
    random = np.random.default_rng(0)
    params = [
        {"kernel": jnp.asarray(random.normal(size=shape) / 3, jnp.float32), "bias": jnp.zeros(shape[1])}
        for shape in [(8, 12), (12, 8)]
    ]
    state, _ = train({"params": params, "optimizer": OPTIMIZER.init(params), "key": jax.random.key(1)}, WIDE, 3)
    save(folder / "saved", state)
    _, uninterrupted = train(state, WIDE, 3)
    _, moved_in_memory = train(state, SMALL, 3)

    shardscope("reshard", folder / "saved", folder / "direct", *TO_SMALL, "--to", "orbax")
    shardscope("restore", folder / "saved", folder / "native")
    shardscope("reshard", folder / "native", folder / "by-way", *TO_SMALL, "--to", "orbax")
    as_orbax_gives_it = ocp.PyTreeCheckpointer().restore(folder / "saved")
    for path in (folder / "direct", folder / "by-way"):
        for tree in restored_without_target(path):
            assert_identical(tree, as_orbax_gives_it)
            for leaf in jax.tree.leaves(tree):
                assert leaf.sharding.is_equivalent_to(sharding_on(SMALL, leaf), leaf.ndim), leaf.sharding
        for tree in restored_into(path, target_on(SMALL, state)):
            assert_identical(tree, state)
            _, losses = train(tree, SMALL, 3)
            assert losses == moved_in_memory, (losses, moved_in_memory)
            # Another mesh adds its partial sums in another order.
            np.testing.assert_allclose(losses, uninterrupted, rtol=1e-5)


def every_dtype_and_kind_of_leaf_loads(folder: Path) -> None:
    numbers = np.arange(24).reshape(4, 6) % 8
    host = {name: (numbers - (4 if name.startswith("int") else 0)).astype(jnp.dtype(name)) for name in DTYPES.split()}
    on_devices = {
        name: jax.device_put(array, sharding_on(WIDE, array))
        for name, array in host.items()
        if jax.dtypes.canonicalize_dtype(array.dtype) == array.dtype
    }
    tree = {
        "host": host,
        "devices": on_devices,
        "numbers": [3, -0.5, True, *range(10)],
        "empty": {"none": None, "dict": {}, "list": [], "tuple": ()},
        "a/b c.é": np.float32([1, 2]),
        "array_metadatas": np.int32([3]),
    }
    save(folder / "kinds", tree)
    shardscope("reshard", folder / "kinds", folder / "kinds-out", *TO_SMALL, "--to", "orbax")
    for found in restored_without_target(folder / "kinds-out"):
        assert_identical(found, tree)
    for found in restored_into(folder / "kinds-out", target_on(SMALL, tree)):
        assert_identical(found, tree)


def strings_and_placeholders_load(folder: Path) -> None:
    weights = jax.device_put(jnp.arange(8.0), NamedSharding(WIDE, P(("model", "data"))))
    tree = {"name": 'a "run" é', "layers": [weights, weights + 1], "w": weights}
    save(folder / "parts", tree)
    shardscope("restore", folder / "parts", folder / "part", "--skip", "layers/0", "--to", "orbax")
    wanted = tree | {"layers": [None, weights + 1]}
    for found in restored_without_target(folder / "part"):
        assert_identical(found, wanted)
        assert found["w"].sharding.is_equivalent_to(weights.sharding, 1), found["w"].sharding

    shardscope("restore", folder / "parts", folder / "list", "--root", "layers", "--skip", "layers/0", "--to", "orbax")
    for found in restored_into(folder / "list", target_on(SMALL, wanted["layers"])):
        assert_identical(found, wanted["layers"])


def another_format_loads_without_losing_bits(folder: Path) -> None:
    arrays = {"ids": np.int64([2**40, 1]), "w": np.float32([[1, 2], [3, 4]])}
    np.savez(folder / "plain.npz", **arrays)
    shardscope("reshard", folder / "plain.npz", folder / "plain", "--ranks", "2", "--to", "orbax")
    for found in restored_without_target(folder / "plain"):
        assert_identical(found, arrays | {"w": jnp.asarray(arrays["w"])})
        assert [shard.data.shape for shard in found["w"].addressable_shards] == [(1, 2), (1, 2)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        training_resumes_on_a_smaller_mesh(Path(scratch))
        every_dtype_and_kind_of_leaf_loads(Path(scratch))
        strings_and_placeholders_load(Path(scratch))
        another_format_loads_without_losing_bits(Path(scratch))
