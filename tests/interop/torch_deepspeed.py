"""DeepSpeed resumes on 3 ranks from a step saved on 2, as if uninterrupted, and then saves just what we wrote."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["DS_ACCELERATOR"] = "cpu"
os.environ["TORCHDYNAMO_DISABLE"] = "1"

import deepspeed
import torch
import torch.distributed as dist
from torch import nn

SHARDSCOPE = Path(sys.argv[1]).resolve()
VOCABULARY = 11
# Both numbers of ranks share a batch evenly, so that their losses differ only by rounding.
BATCH = 12
STEPS = 3
BF16 = {"bf16": {"enabled": True}}
MUON = {"optimizer": {"type": "muon", "params": {"lr": 0.01, "torch_adam": True}}}

# By name: the settings of ZeRO, the other settings, and the tolerance of the losses.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any], float]] = {
    "stage1": ({"stage": 1}, {}, 1e-5),
    "stage1_elastic": ({"stage": 1, "elastic_checkpoint": True}, {}, 1e-5),
    "bf16_optimizer": ({"stage": 1}, BF16 | {"data_types": {"grad_accum_dtype": "fp32"}}, 1e-2),
    "stage2": ({"stage": 2, "round_robin_gradients": True, "parameter_alignment": True}, {}, 1e-5),
    "stage2_bf16": ({"stage": 2}, BF16, 1e-2),
    "stage2_muon": ({"stage": 2, "reduce_scatter": False}, MUON, 1e-3),
    "stage3": ({"stage": 3, "sub_group_size": 20, "stage3_param_persistence_threshold": 0}, {}, 1e-5),
    "stage3_bf16": ({"stage": 3}, BF16, 1e-2),
}


class Model(nn.Module):
    """Few of its sizes divide by the ranks. It has a tie, a frozen matrix, a buffer and a scalar."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(1.5))
        self.embed = nn.Embedding(VOCABULARY, 5)
        self.inner = nn.Sequential(nn.Linear(5, 7), nn.Linear(7, 7), nn.Tanh(), nn.Linear(7, 3), nn.Linear(3, 5))
        self.head = nn.Linear(5, VOCABULARY, bias=False)
        self.head.weight = self.embed.weight
        self.inner[1].weight.requires_grad = False
        self.register_buffer("shift", torch.randn(5))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = (self.embed(tokens) + self.shift).type_as(self.gain) * self.gain
        return nn.functional.cross_entropy(self.head(self.inner(hidden)).float(), (tokens * 3 + 1) % VOCABULARY)


def engine_of(case: str, seed: int) -> Any:
    zero, others, _ = CASES[case]
    torch.manual_seed(seed)
    model = Model()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    # The last group is so small that some ranks hold only padding.
    groups = [{"params": [p for p in trained if p.dim() == dim], "weight_decay": dim / 10} for dim in (2, 1, 0)]
    if zero.get("elastic_checkpoint"):
        # DeepSpeed loads such a checkpoint only if the groups have a step, as those of Apex's optimizers do.
        groups = [group | {"step": 0} for group in groups]
    config = {
        "train_batch_size": BATCH,
        "gradient_accumulation_steps": 1,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {"reduce_bucket_size": 1000, "allgather_bucket_size": 1000} | zero,
        "scheduler": {"type": "WarmupLR", "params": {"warmup_max_lr": 0.05, "warmup_num_steps": 10}},
    }
    if zero.get("elastic_checkpoint"):
        del config["scheduler"]  # Such a checkpoint does not hold the learning rate.
    given = {"model_parameters": trained} if "optimizer" in others else {"optimizer": torch.optim.AdamW(groups)}
    return deepspeed.initialize(model=model, config=config | others, **given)[0]


def train(engine: Any) -> torch.Tensor:
    losses = torch.zeros(STEPS)
    for i in range(STEPS):
        batch = torch.randint(VOCABULARY, (BATCH,), generator=torch.Generator().manual_seed(engine.global_steps))
        loss = engine(batch.chunk(dist.get_world_size())[dist.get_rank()])
        engine.backward(loss)
        engine.step()
        losses[i] = loss.item() / dist.get_world_size()
    dist.all_reduce(losses)
    return losses


def run_uninterrupted(folder: Path) -> None:
    engine = engine_of(folder.name, seed=0)
    train(engine)
    engine.save_checkpoint(folder / "saved", client_state={"epoch": 4, "order": torch.arange(5)})
    torch.save(train(engine), folder / f"losses_{dist.get_rank()}.pt")


def resume(folder: Path) -> None:
    engine = engine_of(folder.name, seed=1)
    _, client_state = engine.load_checkpoint(folder / "ours")
    engine.save_checkpoint(folder / "theirs", client_state={key: client_state[key] for key in ("epoch", "order")})
    expected = torch.load(folder / "losses_0.pt")
    torch.testing.assert_close(train(engine), expected, atol=CASES[folder.name][2], rtol=0)


def run_cases(ranks: int, top: Path, work: Callable[[Path], None]) -> None:
    def member(rank: int) -> None:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
        torch.set_num_threads(1)
        dist.init_process_group("gloo", init_method=f"file://{top}/store{ranks}", rank=rank, world_size=ranks)
        for case in CASES:
            try:
                work(top / case)
            except Exception as error:
                raise AssertionError(f"in the case {case}") from error
        dist.barrier()
        dist.destroy_process_group()

    torch.multiprocessing.start_processes(member, nprocs=ranks, start_method="fork")


def require_same(ours: Any, theirs: Any, where: str) -> None:
    if isinstance(theirs, torch.Tensor):
        assert ours.dtype == theirs.dtype and torch.equal(ours, theirs), where
    elif isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key, value in theirs.items():
            require_same(ours[key], value, f"{where}/{key}")
    elif isinstance(theirs, list):
        for i, (own, value) in enumerate(zip(ours, theirs, strict=True)):
            require_same(own, value, f"{where}/{i}")
    elif type(theirs).__eq__ is object.__eq__ and hasattr(theirs, "__dict__"):
        require_same(vars(ours), vars(theirs), where)
    else:
        assert type(ours) is type(theirs) and ours == theirs, f"{where}: {ours} != {theirs}"


def compare_saves(folder: Path) -> None:
    ours, theirs = (sorted(folder.glob(f"{whose}/global_step{STEPS}/*.pt")) for whose in ("ours", "theirs"))
    assert ours and [file.name for file in ours] == [file.name for file in theirs], folder.name
    for own, other in zip(ours, theirs, strict=True):
        require_same(*(torch.load(file, weights_only=False) for file in (own, other)), f"{folder.name}/{own.name}")


def main() -> None:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    # Gloo does the work of this optional operator, which would take minutes to compile.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        run_cases(2, top, run_uninterrupted)
        for case in CASES:
            command = [SHARDSCOPE, "reshard", "saved", "ours", "--ranks", "3", "--to", "same", "--verify"]
            subprocess.run(command, cwd=top / case, check=True, stdout=subprocess.DEVNULL)
        run_cases(3, top, resume)
        # Loading an elastic checkpoint gives each step a dimension.
        for case in CASES.keys() - {"stage1_elastic"}:
            compare_saves(top / case)
    print(f"DeepSpeed resumed on 3 ranks from 2: {', '.join(CASES)}")


main()
