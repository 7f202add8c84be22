"""Through the Python package, a run under FSDP2 saves on 4 processes and resumes on 3; a death spoils nothing."""

import os
import signal
import tempfile
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.checkpoint.state_dict import set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard
from torch_resume import STEPS_AFTER, STEPS_BEFORE, TOLERANCE, Run, exact

import shardscope
from shardscope import PerRank, errors

GRID = torch.arange(11 * 6.0).reshape(11, 6)
LARGE = (3 * 4 * 512, 1024)


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def expect(error_type, words, call):
    try:
        call()
    except error_type as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no error about {words}")


def save_on_four(rank):
    run = Run(dist.group.WORLD, seed=0)
    run.train(STEPS_BEFORE)
    saved = exact(run.state())
    saving = shardscope.save_async(run.state() | {"own": PerRank(torch.tensor([rank]))}, "run/step-3")
    losses = run.train(STEPS_AFTER)
    saving.result()
    if rank == 0:
        torch.save((saved, losses), "expected.pt")
    assert len(list(Path("run/step-3").glob("rank-*"))) == 4
    assert shardscope.open("run")["own"][2][0] == 2

    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    cuts = {"both": [Shard(0), Shard(1)], "nested": [Shard(0), Shard(0)], "half": [Replicate(), Shard(1)]}
    tree = {name: distribute_tensor(GRID, mesh, placements) for name, placements in cuts.items()}
    tree["sub"] = distribute_tensor(GRID, mesh["tp"], [Shard(0)])
    own_rows = GRID.chunk(2)[rank % 2].chunk(2)[rank // 2]
    strided = [_StridedShard(0, split_factor=2), Shard(0)]
    tree["fsdp_tp"] = DTensor.from_local(own_rows, mesh, strided, shape=GRID.shape, stride=GRID.stride())
    tree[f"stage{rank // 2}"] = GRID
    large = torch.arange(LARGE[0] * LARGE[1], dtype=torch.int32).reshape(LARGE)
    shardscope.save(tree | {"large": distribute_tensor(large, mesh, cuts["nested"])}, "layouts", verify=True)
    found = shardscope.restore("layouts", framework="torch", skip="large")
    assert all(torch.equal(found[name], GRID) for name in [*cuts, "sub", "fsdp_tp", "stage0", "stage1"]), found
    assert "tp+dp" in repr(shardscope.open("layouts")["fsdp_tp"])

    with warnings.catch_warnings(record=True) as caught:
        shardscope.save({"w": tree["both"], "seed": rank}, "as-dcp", to="dcp")
    assert rank != 0 or "'seed' differs between processes" in str(caught[0].message)
    assert torch.equal(shardscope.restore("as-dcp", framework="torch")["w"], GRID)
    expect(errors.UsageError, "'f'", lambda: shardscope.save(tree | {"f": print if rank == 2 else 0}, "never"))
    expect(errors.UsageError, "exists", lambda: shardscope.save(tree, "layouts"))

    # Rank 1 dies once it has begun to write the next step.
    huge = DTensor.from_local(torch.ones(1 << 25), init_device_mesh("cpu", (4,)), [Shard(0)])
    saving = shardscope.save_async({"w": huge}, "run/step-7")
    if rank == 1:
        while not list(Path("run").glob(".step-7*/**/rank-00001*")):
            pass
        os.kill(os.getpid(), signal.SIGKILL)
    with warnings.catch_warnings(action="ignore"):
        expect(errors.StorageError, "died", saving.result)


def resume_on_three(rank):
    saved, losses = torch.load("expected.pt", weights_only=False)
    run = Run(dist.group.WORLD, seed=1)
    like = run.state() | {"own": PerRank(torch.tensor([-1]))}
    expect(errors.ConflictError, "from 4 to 3 ranks", lambda: shardscope.restore("run", like=like))
    state = shardscope.restore("run", like=like, per_rank={"own": "keep"})
    assert state["own"].value.item() == rank
    set_state_dict(run.model, run.optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    run.scheduler.load_state_dict(state["scheduler"])
    run.data.set_state(state["data"])
    assert exact(run.state()) == saved
    torch.testing.assert_close(run.train(STEPS_AFTER), losses, rtol=TOLERANCE, atol=0)

    third = torch.zeros(LARGE[0] // 3, LARGE[1], dtype=torch.int32)
    large = DTensor.from_local(third, init_device_mesh("cpu", (3,)), [Shard(0)])
    before = bytes_read()
    shardscope.restore("layouts", like={"large": large}, strict=False)
    assert third.nbytes <= bytes_read() - before < 1.3 * third.nbytes
    assert torch.equal(third.flatten(), torch.arange(third.numel(), dtype=torch.int32) + rank * third.numel())
    share_the_checksum_of_one_file(rank, large, third)


def share_the_checksum_of_one_file(rank, large, third):
    whole = torch.arange(LARGE[0] * LARGE[1], dtype=torch.int32).reshape(LARGE)
    if rank == 0:
        torch.save({"large": whole}, "one.pt")
        damaged = bytearray(Path("one.pt").read_bytes())
        damaged[len(damaged) // 2] ^= 1
        Path("damaged.pt").write_bytes(damaged)
    dist.barrier()
    third.zero_()
    before = bytes_read()
    shardscope.restore("one.pt", like={"large": large}, together=True)
    read = torch.tensor(bytes_read() - before)
    dist.all_reduce(read)
    # Each reads its third, and one reads the two others too, for the checksum.
    assert 5 * third.nbytes <= read < 5.1 * third.nbytes, read
    assert torch.equal(third, whole.chunk(3)[rank])
    expect(
        errors.CorruptError, "checksum", lambda: shardscope.restore("damaged.pt", like={"large": large}, together=True)
    )


def start(work, ranks, folder):
    def member(rank):
        os.chdir(folder)
        torch.set_num_threads(1)
        dist.init_process_group("gloo", init_method=f"file://{folder}/store-{ranks}", rank=rank, world_size=ranks)
        work(rank)

    processes = [torch.multiprocessing.get_context("fork").Process(target=member, args=(i,)) for i in range(ranks)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


with tempfile.TemporaryDirectory() as scratch:
    assert start(save_on_four, 4, scratch) == [0, -signal.SIGKILL, 0, 0]
    assert not Path(scratch, "run/step-7").exists() and not Path(scratch, "never").exists()
    assert start(resume_on_three, 3, scratch) == [0, 0, 0]
