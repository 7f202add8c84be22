"""A Run under DDP is killed and resumes with a new optimizer; its processes agree on a step; FSDP2 goes from 2 to 3."""

import os
import signal
import tempfile
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import shardscope
from shardscope import PerRank, errors

STEPS, BATCH = 8, 6


class Training:
    def __init__(self, wrap, seed):
        torch.manual_seed(seed)
        self.model = wrap(torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 1)))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=0.05)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [2, 6], 0.5)
        self.losses = []
        self.state = {name: getattr(self, name) for name in ("model", "optimizer", "scheduler", "losses")}
        self.state["rank"] = PerRank(dist.get_rank() if seed == 0 else None)

    def train(self, done, last, run=None):
        for step in range(done + 1, last + 1):
            batch = torch.randn(BATCH, 5, generator=torch.Generator().manual_seed(step))
            own = batch.chunk(dist.get_world_size())[dist.get_rank()]
            loss = (self.model(own)[:, 0] - own.sum(1)).square().mean()
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.scheduler.step()
            dist.all_reduce(total := loss.detach().clone())
            self.losses.append(total.item() / dist.get_world_size())
            if run:
                run.save(step, self.state)
        return self.losses


def warned(words, call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call()
    assert any(words in str(warning.message) for warning in caught), (words, caught)
    return result


def expect(error_type, words, call):
    try:
        call()
    except error_type as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no error about {words}")


def get_killed(rank):
    for name, wrap in (("ddp", DistributedDataParallel), ("fsdp", fully_shard)):
        training = Training(wrap, seed=0)
        with shardscope.Run(name, keep=2) as run:
            assert run.resume(training.state) is None
            training.train(0, 4, run)
        assert sorted(path.name for path in Path(name).glob("step-*")) == ["step-3", "step-4"]
    dist.barrier()
    os.kill(os.getpid(), signal.SIGKILL)


def resume_ddp(rank):
    expected = Training(DistributedDataParallel, seed=0).train(0, STEPS)
    training = Training(DistributedDataParallel, seed=1)
    with shardscope.Run("ddp", keep=2) as run:
        assert run.resume(training.state) == 4 and training.state["rank"].value == rank
        assert training.train(4, STEPS, run) == expected

    # Only a file of rank 1 is damaged, and both go back, with an optimizer that is in use.
    if rank == 0:
        os.truncate(next(Path("ddp/step-8").glob("rank-00001*")), 100)
    with run:
        assert warned("step-8", lambda: run.resume(training.state)) == 7
        assert training.train(7, STEPS, run) == expected
    training.optimizer.param_groups[0]["lr"] = 7.0
    assert run.resume(training.state, skip="optimizer/param_groups/*/lr") == 8
    assert training.optimizer.param_groups[0]["lr"] == 7.0
    expect(errors.ConflictError, "different steps", lambda: run.save(20 + rank, training.state))
    expect(shardscope.Error, "'f'", lambda: run.save(20, {"f": print if rank else 0}))
    expect(errors.ConflictError, "extra", lambda: run.resume(training.state | ({"extra": 0} if rank else {})))
    with warnings.catch_warnings(record=True, action="always") as caught, shardscope.Run("shards") as shards:
        shards.save(1, {"flat": torch.full((1 << 16,), float(rank))})
    assert rank != 0 or "'flat' differs between processes" in str(caught[0].message)

    # A step appears between the calls of the two ranks. One rank alone may restore too.
    if rank == 0:
        shardscope.save({"step": 1}, "race/step-1")
        assert shardscope.restore("race") == {"step": 1}
        shardscope.save({"step": 2}, "race/step-2")
    dist.barrier()
    if rank == 0:
        assert shardscope.restore("race") == {"step": 2}
        shardscope.save({"step": 3}, "race/step-3")
    else:
        while not Path("race/step-3").exists():
            os.sched_yield()
        assert warned("as another process does", lambda: shardscope.restore("race")) == {"step": 2}
    dist.barrier()
    assert shardscope.restore("race") == {"step": 3}


def resume_fsdp_on_three(rank):
    expected = Training(fully_shard, seed=0).train(0, STEPS)
    training = Training(fully_shard, seed=1)
    with shardscope.Run("fsdp") as run:
        expect(errors.ConflictError, "from 2 to 3 ranks", lambda: run.resume(training.state))
        with warnings.catch_warnings(action="ignore"):
            assert run.resume(training.state, per_rank={"rank": "keep"}) == 4
        assert training.state["rank"].value == [0, 1, None][rank]
        torch.testing.assert_close(training.train(4, STEPS, run), expected, rtol=1e-5, atol=0)


def start(work, ranks, folder):
    def member(rank):
        os.chdir(folder)
        torch.set_num_threads(1)
        warnings.filterwarnings("error", module="shardscope|__main__")
        dist.init_process_group("gloo", init_method=f"file://{folder}/{work.__name__}", rank=rank, world_size=ranks)
        work(rank)
        dist.barrier()

    processes = [torch.multiprocessing.get_context("fork").Process(target=member, args=(i,)) for i in range(ranks)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


torch.optim.SGD([torch.zeros(1)])  # Imports, once for all the processes, what optimizers need.
with tempfile.TemporaryDirectory() as scratch:
    assert -signal.SIGKILL in start(get_killed, 2, scratch)
    assert start(resume_ddp, 2, scratch) == [0, 0]
    assert start(resume_fsdp_on_three, 3, scratch) == [0, 0, 0]
