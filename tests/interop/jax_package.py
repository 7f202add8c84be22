"""Through the Python package, sharded JAX arrays are saved by 2 processes on 4 devices, and restored on 3."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import shardscope

GRID = np.arange(12 * 6, dtype=np.float32).reshape(12, 6)


def spread(array, mesh, *spec):
    return jax.make_array_from_callback(array.shape, NamedSharding(mesh, P(*spec)), lambda index: array[index])


def check_shards(found, wanted):
    assert found.dtype == wanted.dtype
    assert all(np.array_equal(shard.data, wanted[shard.index]) for shard in found.addressable_shards)


def save_on_four(process, port):
    jax.config.update("jax_num_cpu_devices", 2)
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, process, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("dp", "tp"))
    backwards = Mesh(np.array(jax.devices()[::-1]), ("x",))
    tree = {
        "w": spread(GRID.astype(jnp.bfloat16), mesh, "dp", "tp"),
        "eight": spread(GRID.astype(jnp.float8_e4m3fn), mesh, ("tp", "dp")),
        "backwards": spread(GRID, backwards, "x"),
        "whole": spread(GRID, mesh),
        "own": shardscope.PerRank(process),
    }
    shardscope.save_async(tree, "four").result()
    like = {"backwards": spread(0 * GRID, mesh, None, "dp"), "own": shardscope.PerRank(-1)}
    found = shardscope.restore("four", like=like, strict=False)
    check_shards(found["backwards"], GRID)
    assert found["own"].value == process

    # A Run's processes save together even what each holds whole.
    for name, make in (("spread", lambda array: spread(array, mesh, "dp")), ("local", jnp.asarray)):
        weights, zeros = make(GRID), make(0 * GRID)
        with shardscope.Run(name, keep=1) as run:
            for step in (1, 2):
                run.save(step, {"w": weights, "log": [step] * step})
        state = {"w": zeros, "log": []}
        assert run.resume(state) == 2 and state["log"] == [2, 2] and not Path(name, "step-1").exists()
        check_shards(state["w"], GRID)
        check_shards(shardscope.restore(name, like=state)["w"], GRID)


def restore_on_three():
    jax.config.update("jax_num_cpu_devices", 3)
    sharding = NamedSharding(Mesh(np.array(jax.devices()), ("x",)), P("x"))
    dtypes = {"w": jnp.bfloat16, "eight": jnp.float8_e4m3fn, "backwards": jnp.float32, "whole": jnp.float32}
    like = {name: jax.ShapeDtypeStruct(GRID.shape, dtype, sharding=sharding) for name, dtype in dtypes.items()}
    assert shardscope.open("four").ranks == 4 and "dp,tp" in repr(shardscope.open("four")["w"])
    found = shardscope.restore("four", like=like | {"own": ...})
    for name, dtype in dtypes.items():
        assert found[name].sharding == sharding
        check_shards(found[name], GRID.astype(dtype))

    def train_state(scale):
        params = {"w": jax.device_put(GRID * scale, sharding)}
        state = TrainState.create(apply_fn=None, params=params, tx=optax.adamw(0.1))
        return {"state": state.apply_gradients(grads=params), "key": jax.random.key(scale)}

    saved = train_state(2)
    import orbax.checkpoint as ocp

    keys = {"one": jax.random.key(1), "several": jax.random.split(jax.random.key(2, impl="rbg"), 3)}
    shardscope.save(keys, "keys", to="orbax")
    for name, key in ocp.StandardCheckpointer().restore(Path("keys").absolute()).items():
        assert key.dtype == keys[name].dtype and (key == keys[name]).all(), name

    shardscope.save(saved, "ours")
    ocp.PyTreeCheckpointer().save(Path("theirs").absolute(), saved)
    for folder in ("ours", "theirs"):
        found = shardscope.restore(folder, like=train_state(5))
        assert isinstance(found["state"], TrainState) and found["key"] == saved["key"]
        for ours, theirs in zip(jax.tree.leaves(found["state"]), jax.tree.leaves(saved["state"]), strict=True):
            assert type(ours) is type(theirs) and np.array_equal(ours, theirs)


if len(sys.argv) == 3:
    save_on_four(*map(int, sys.argv[1:]))
else:
    with tempfile.TemporaryDirectory() as scratch:
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = str(unused.getsockname()[1])
        script = Path(__file__).resolve()
        os.chdir(scratch)
        savers = [subprocess.Popen([sys.executable, "-B", script, str(process), port]) for process in range(2)]
        assert [saver.wait() for saver in savers] == [0, 0]
        restore_on_three()
