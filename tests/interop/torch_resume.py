"""A run under FSDP2 on 4 processes resumes on 3 and on 2 from its resharded DCP checkpoint, as if uninterrupted."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

SHARDSCOPE = Path(sys.argv[1]).resolve()
RANKS = 4
VOCABULARY = 13
# Every number of ranks shares a batch evenly, so that their losses differ only by rounding.
BATCH = 12
STEPS_BEFORE = 3
STEPS_AFTER = 4
TOLERANCE = 1e-5


class Run:
    """No size of its model divides by every number of ranks, and one layer has fewer rows than there are ranks."""

    def __init__(self, group: dist.ProcessGroup, seed: int) -> None:
        torch.manual_seed(seed)
        self.group = group
        layers = [nn.Embedding(VOCABULARY, 10), nn.Linear(10, 17), nn.GELU(), nn.LayerNorm(17), nn.Linear(17, 2)]
        self.model = nn.Sequential(*layers, nn.Linear(2, VOCABULARY))
        fully_shard(self.model, mesh=DeviceMesh.from_group(group, "cpu"))
        parameters = list(self.model.parameters())
        groups = [
            {"params": [parameter for parameter in parameters if parameter.dim() > 1], "weight_decay": 0.1},
            {"params": [parameter for parameter in parameters if parameter.dim() == 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=0.05)
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizer, step_size=2, gamma=0.7)
        self.data = torch.Generator().manual_seed(seed)

    def train(self, steps: int) -> torch.Tensor:
        losses = torch.zeros(steps)
        for step in range(steps):
            batch = torch.randint(VOCABULARY, (BATCH, 6), generator=self.data)
            tokens = batch.chunk(self.group.size())[self.group.rank()].flatten()
            loss = nn.functional.cross_entropy(self.model(tokens), (3 * tokens + 1) % VOCABULARY)
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.scheduler.step()
            losses[step] = loss.detach()
        dist.all_reduce(losses, group=self.group)
        return losses / self.group.size()

    def state(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self.model, self.optimizer)
        scheduler = self.scheduler.state_dict()
        return {"model": model, "optimizer": optimizer, "scheduler": scheduler, "data": self.data.get_state()}

    def load(self, folder: str) -> None:
        state = self.state()
        dcp.load(state, checkpoint_id=folder, process_group=self.group)
        set_state_dict(self.model, self.optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        self.data.set_state(state["data"])


def exact(state: Any) -> Any:
    """What compares equal only if every type and bit is the same."""
    if isinstance(state, torch.Tensor):
        whole = state.full_tensor() if isinstance(state, DTensor) else state
        return whole.dtype, whole.shape, whole.detach().numpy().tobytes()
    if isinstance(state, dict):
        return {key: exact(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return type(state), [exact(item) for item in state]
    return type(state), state


def shardscope(*words: object) -> None:
    subprocess.run([SHARDSCOPE, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def reshard(ranks: int) -> None:
    shardscope("reshard", "saved", f"direct-{ranks}", "--ranks", ranks, "--to", "dcp")
    shardscope("reshard", "saved", f"hdf5-{ranks}", "--ranks", ranks)
    shardscope("restore", f"hdf5-{ranks}", f"by-hdf5-{ranks}", "--to", "dcp")


def check_chunks(folder: str, run: Run) -> None:
    """DCP would load any layout, so this shows that the stored chunks are those that the new ranks hold."""
    entries = dcp.FileSystemReader(folder).read_metadata().state_dict_metadata
    for name, parameter in run.model.named_parameters():
        wanted = [list(part.shape) for part in torch.empty(parameter.shape).chunk(run.group.size())]
        for key in (f"model.{name}", f"optimizer.state.{name}.exp_avg", f"optimizer.state.{name}.exp_avg_sq"):
            chunks = sorted(entries[key].chunks, key=lambda chunk: tuple(chunk.offsets))
            found = [list(chunk.sizes) for chunk in chunks if chunk.sizes.numel() > 0]
            assert found == wanted, f"{folder}: {key} has chunks {found}, not {wanted}"


def resume(folder: str, group: dist.ProcessGroup, saved: Any, losses: torch.Tensor) -> None:
    run = Run(group, seed=1)
    assert exact(run.state()) != saved
    check_chunks(folder, run)
    run.load(folder)
    for key, loaded in exact(run.state()).items():
        assert loaded == saved[key], f"{folder}: the state of the {key} differs"
    torch.testing.assert_close(run.train(STEPS_AFTER), losses, rtol=TOLERANCE, atol=0)


def check_sensitivity(group: dist.ProcessGroup, losses: torch.Tensor) -> None:
    """The losses do tell: without the moments they are far outside the tolerance."""
    run = Run(group, seed=1)
    run.load("saved")
    run.optimizer.state.clear()
    assert not torch.allclose(run.train(STEPS_AFTER), losses, rtol=100 * TOLERANCE, atol=0)


def member(rank: int, folder: str) -> None:
    os.chdir(folder)
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=RANKS)
    run = Run(dist.group.WORLD, seed=0)
    run.train(STEPS_BEFORE)
    dcp.save(run.state(), checkpoint_id="saved")
    saved = exact(run.state())
    losses = run.train(STEPS_AFTER)
    check_sensitivity(dist.group.WORLD, losses)
    for ranks in (3, 2):
        if rank == 0:
            reshard(ranks)
        dist.barrier()
        group = dist.new_group(list(range(ranks)))
        if rank < ranks:
            resume(f"direct-{ranks}", group, saved, losses)
            resume(f"by-hdf5-{ranks}", group, saved, losses)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.start_processes(member, (scratch,), nprocs=RANKS, start_method="fork")
