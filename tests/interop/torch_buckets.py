"""The real DCP, safetensors and torch.load read what was written to a bucket; two processes keep a Run in one."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

import shardscope

sys.path.append(str(Path(__file__).parent.parent / "stores"))
from servers import Minio


def weights(seed):
    torch.manual_seed(seed)
    return {"big": torch.randn(3000, 1000), "half": torch.randn(7, 3).bfloat16(), "count": torch.tensor(seed)}


def written(name, seed, *options):
    """Gives the copy that s5cmd has made of it."""
    safetensors.torch.save_file(weights(seed), "source.safetensors")
    command = "reshard" if "--ranks" in options else "restore"
    subprocess.run([sys.argv[1], command, "source.safetensors", f"s3://models/{name}", *options], check=True)
    subprocess.run(server.s5cmd("cp", f"s3://models/{name}*", f"back-{seed}/"), check=True)
    return Path(f"back-{seed}", name)


def assert_weights(found, seed):
    torch.testing.assert_close(dict(found), weights(seed), rtol=0, atol=0)


def load_in_frameworks():
    for seed, more in ((1, []), (2, ["--overwrite"])):
        folder = written("dcp", seed, "--to", "dcp", "--ranks", "2", *more)
        dcp.load(state := weights(0), checkpoint_id=folder, no_dist=True)
        assert_weights(state, seed)
        assert len(os.listdir(folder)) == 3
        assert (folder / "__0_0.distcp").exists() == (not more)
        assert_weights(safetensors.torch.load_file(written("m.safetensors", seed, *more)), seed)
        assert_weights(torch.load(written("m.pt", seed, *more), weights_only=True), seed)
    shards = list(written("hf", 3, "--to", "safetensors", "--max-shard-size", "1MB").glob("*.safetensors"))
    assert len(shards) > 1
    assert_weights({key: value for file in shards for key, value in safetensors.torch.load_file(file).items()}, 3)


def state_at(step):
    whole = torch.arange(24.0).reshape(6, 4) + step
    sharded = distribute_tensor(whole, init_device_mesh("cpu", (2,)), [Shard(0)])
    return {"w": sharded, "own": shardscope.PerRank(step * 10 + dist.get_rank())}


def save_steps():
    with shardscope.Run("s3://models/run", keep=2) as run:
        assert run.resume(state_at(0)) is None
        for step in (1, 2, 3):
            run.save(step, state_at(step))


def resume():
    assert shardscope.Run("s3://models/run").resume(state := state_at(0)) == 3
    assert torch.equal(state["w"].full_tensor(), torch.arange(24.0).reshape(6, 4) + 3)
    assert state["own"].value == 30 + dist.get_rank()
    assert shardscope.restore("s3://models/run", like=state_at(0))["own"].value == 30 + dist.get_rank()


def on_two_processes(work):
    def member(rank):
        warnings.filterwarnings("error", module="shardscope|__main__")
        dist.init_process_group("gloo", init_method=Path(work.__name__).absolute().as_uri(), rank=rank, world_size=2)
        work()
        dist.barrier()

    processes = [torch.multiprocessing.get_context("fork").Process(target=member, args=(i,)) for i in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]


torch.set_num_threads(1)
with Minio() as server, tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[variable]
    os.environ |= server.environment() | {"HOME": scratch}
    server.make_bucket("models")
    on_two_processes(save_steps)
    on_two_processes(resume)
    steps = [key.split("/")[1] for key in server.keys("s3://models/run")]
    assert steps == [".shardscope-run", *["step-2"] * 3, *["step-3"] * 3], steps
    load_in_frameworks()
    assert server.unfinished_uploads("models") == []
