"""Training resumes from what `--to same` writes, with the losses of a run that was never interrupted."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

sys.path.insert(0, str(Path(__file__).parent.parent / "fixtures"))
from torch_world import counting, run_world, sharded

BINARY = Path(sys.argv[1]).resolve()


def shardscope(*words):
    subprocess.run([BINARY, *words, "--to", "same", "--verify"], check=True)


def train_as_verl(rank, mesh_shape, load, save):
    """Three steps before the save and three after, on batches of 12 that any of these worlds divides."""
    torch.manual_seed(0)
    names = ("ddp", "fsdp")[-len(mesh_shape) :]
    model = torch.nn.Sequential(torch.nn.Linear(6, 7), torch.nn.Tanh(), torch.nn.Linear(7, 2)).double()
    model.register_buffer("scale", torch.tensor([0.5]))
    fully_shard(model, mesh=init_device_mesh("cpu", mesh_shape, mesh_dim_names=names))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
    parts = {"model": model, "optim": optimizer, "extra_state": schedule}
    world = dist.get_world_size()
    ending = f"_world_size_{world}_rank_{rank}.pt"
    for item, part in parts.items() if load else ():
        part.load_state_dict(torch.load(Path(load, item + ending), weights_only=False))
    losses = []
    for step in range(3 if load else 0, 6):
        batch = torch.randn(12, 6, generator=torch.Generator().manual_seed(step)).double()[rank::world]
        loss = (model(batch) * model.scale - batch[:, :2]).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        dist.all_reduce(total := loss.detach())
        losses.append(total.item() / world)
        for item, part in parts.items() if save and step == 2 else ():
            Path(save).mkdir(parents=True, exist_ok=True)
            torch.save(part.state_dict(), Path(save, item + ending))
    if rank == 0:
        Path("losses.json").write_text(json.dumps(losses[-3:]))


def losses_as_verl(folder, mesh_shape, load=None, save=None):
    run_world(
        torch.Size(mesh_shape).numel(), folder, partial(train_as_verl, mesh_shape=mesh_shape, load=load, save=save)
    )
    return json.loads((folder / "losses.json").read_text())


def check_dtensors(folder):
    expected = losses_as_verl(folder, (4,), save="run/global_step_3/actor")
    source = folder / "run"
    # Each result is the source of the next, so the mesh gains an axis and loses it again.
    for name, mesh_shape, layout in [
        ("three", (3,), ("--ranks", "3")),
        ("hybrid", (2, 2), ("--mesh", "ddp=2,fsdp=2")),
        ("one", (1,), ("--ranks", "1")),
    ]:
        step = folder / name / "global_step_3"
        shardscope("reshard", source, step, *layout, "--per-rank", "actor.extra_state=keep:0")
        assert (step.parent / "latest_checkpointed_iteration.txt").read_text() == "3"
        torch.testing.assert_close(losses_as_verl(folder, mesh_shape, load=step / "actor"), expected, rtol=1e-9, atol=0)
        source = step.parent


def check_sharded_tensors(folder):
    whole = counting(4, 3)
    (folder / "fsdp1").mkdir()
    boxes = [(0, ([0, 0], [2, 3])), (1, ([2, 0], [2, 3]))]
    run_world(2, folder, lambda rank: torch.save({"w": sharded(whole, boxes)}, f"fsdp1/model.rank_{rank}.pth"))
    shardscope("reshard", folder / "fsdp1", folder / "on-3", "--ranks", "3")

    def load(rank):
        tensor = torch.load(f"on-3/model.rank_{rank}.pth", weights_only=False)["w"]
        assert len(tensor.local_shards()) == (rank < 2)  # As torch.chunk cuts.
        tensor.gather(0, gathered := torch.zeros(4, 3) if rank == 0 else None)
        assert rank > 0 or torch.equal(gathered, whole)

    run_world(3, folder, load)


def trainer_losses(output, resume=None):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=16, attention_dropout=0.3, **sizes))
    rows = torch.randint(16, (64, 6), generator=torch.Generator().manual_seed(1)).tolist()
    arguments = TrainingArguments(
        output, max_steps=6, save_steps=3, logging_steps=1, learning_rate=0.02, report_to=[], use_cpu=True
    )
    trainer = Trainer(model, arguments, train_dataset=[{"input_ids": row, "labels": row} for row in rows])
    trainer.train(resume_from_checkpoint=resume)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def check_trainer(folder):
    expected = trainer_losses(folder / "hf")
    step = folder / "hf/checkpoint-3"
    # Widening loses nothing, and has the weights and the optimizer written anew.
    widen = ("--cast", "model=float64", "--cast", "optimizer/state=float64")
    for name, rules in {"copied": (), "widened": widen}.items():
        shardscope("restore", step, folder / name / step.name, *rules)
        assert trainer_losses(folder / "again", str(folder / name / step.name)) == expected


with tempfile.TemporaryDirectory() as scratch:
    for check in (check_dtensors, check_sharded_tensors, check_trainer):
        check(Path(scratch))
