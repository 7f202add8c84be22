"""TorchRec trains an id table on 4 processes, refuses it on 3, and loads it on 3 once shardscope has resharded it."""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torchrec
from fbgemm_gpu.split_table_batched_embeddings_ops_training import SplitTableBatchedEmbeddingBagsCodegen
from torch.distributed.optim import _apply_optimizer_in_backward
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.mc_embedding import ManagedCollisionEmbeddingCollectionSharder
from torchrec.distributed.sharding_plan import construct_module_sharding_plan, row_wise
from torchrec.distributed.types import ShardingPlan
from torchrec.modules import mc_modules
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingCollection
from torchrec.optim import RowWiseAdagrad

ROWS, WIDTH = 128, 4
HASH_SIZE = 1001
FREE = 2**63 - 1
TABLE = "sparse._managed_collision_collection._managed_collision_modules.item."
WEIGHT = "sparse._embedding_module.embeddings.item.weight"

CPU = torch.device("cpu")
chance = random.Random(0)
# Both sides of each bound of the routing rule, on 4 ranks and on 3.
EDGES = [0, 250, 251, 333, 334, 501, 502, 667, 668, 752, 753, *range(1000, 1007), -1, -2, -(2**63), FREE - 1]
IDS = sorted({*EDGES, *chance.sample(range(HASH_SIZE), 20), *(sign * chance.getrandbits(62) for sign in (1, -1) * 10)})


def routed_rank(raw_id: int, ranks: int) -> int:
    unsigned, block = raw_id % 2**64, -(-HASH_SIZE // ranks)
    return unsigned // block if unsigned < block * ranks else unsigned % ranks


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        tables = [torchrec.EmbeddingConfig(ROWS, WIDTH, name="item", feature_names=["item"])]
        id_table = mc_modules.MCHManagedCollisionModule(
            ROWS, CPU, mc_modules.DistanceLFU_EvictionPolicy(), eviction_interval=1, input_hash_size=HASH_SIZE
        )
        self.sparse = ManagedCollisionEmbeddingCollection(
            torchrec.EmbeddingCollection(tables, device=torch.device("meta")),
            mc_modules.ManagedCollisionCollection({"item": id_table}, tables),
        )

    def forward(self, ids: list[int]) -> torch.Tensor:
        lengths = torch.ones(len(ids), dtype=torch.int64)
        embeddings, _ = self.sparse(torchrec.KeyedJaggedTensor(["item"], torch.tensor(ids), lengths=lengths))
        return embeddings["item"].values()


def sharded_model() -> DistributedModelParallel:
    model, sharder = Model(), ManagedCollisionEmbeddingCollectionSharder()
    _apply_optimizer_in_backward(RowWiseAdagrad, model.sparse._embedding_module.parameters(), {"lr": 0.1})
    ranks = dist.get_world_size()
    plan = construct_module_sharding_plan(
        model.sparse, {"item": row_wise()}, sharder=sharder, local_size=ranks, world_size=ranks, device_type="cpu"
    )
    return DistributedModelParallel(model, device=CPU, plan=ShardingPlan({"sparse": plan}), sharders=[sharder])


def state_of(model: DistributedModelParallel) -> dict[str, Any]:
    return {"model": model.state_dict(), "optim": model.fused_optimizer.state_dict()}


def load(model: DistributedModelParallel, checkpoint: Path) -> None:
    state = state_of(model)
    dcp.load(state, checkpoint_id=checkpoint)
    model.load_state_dict(state["model"])
    model.fused_optimizer.load_state_dict(state["optim"])


def train(model: DistributedModelParallel, ids: list[int]) -> None:
    embeddings = model.train()(ids)
    (embeddings * torch.randn_like(embeddings)).sum().backward()


def residents(model: DistributedModelParallel) -> dict[int, dict[str, Any]]:
    """All that the world holds for each id. Checks that each lies on the rank that the routing rule names."""
    state = state_of(model)
    ids, rows, counts, last_steps = (
        state["model"][TABLE + name].local_tensor().tolist()
        for name in ("_mch_sorted_raw_ids", "_mch_remapped_ids_mapping", "_mch_counts", "_mch_last_access_iter")
    )
    (momentum,) = state["optim"]["state"][WEIGHT]["item.momentum1"].local_shards()
    local = {}
    for raw_id, row, count, last_step in zip(ids, rows, counts, last_steps, strict=True):
        if raw_id != FREE:
            assert routed_rank(raw_id, dist.get_world_size()) == dist.get_rank(), (raw_id, dist.get_rank())
            row_momentum = momentum.tensor[row - momentum.metadata.shard_offsets[0]].item()
            local[raw_id] = {"count": count, "last_step": last_step, "momentum": row_momentum}
    parts = [None] * dist.get_world_size()
    dist.all_gather_object(parts, local)
    found = {raw_id: facts for part in parts for raw_id, facts in part.items()}
    with torch.no_grad():
        for facts, embedding in zip(found.values(), model.eval()(list(found)).tolist(), strict=True):
            facts["embedding"] = embedding
    return found


def train_and_save(folder: Path) -> None:
    model = sharded_model()
    # Often enough that, aged, each still outranks an id that is seen once.
    train(model, IDS * 4)
    for _ in range(5):
        train(model, [IDS[i] for i in torch.randint(len(IDS), (8,))])
    trained = residents(model)
    assert sorted(trained) == IDS
    # A mix-up of rows can only show if no two are alike.
    assert len({tuple(facts["embedding"]) for facts in trained.values()}) == len(IDS)
    assert len({facts["momentum"] for facts in trained.values()}) == len(IDS)
    dcp.save(state_of(model), checkpoint_id=folder / "four")
    if dist.get_rank() == 0:
        torch.save(trained, folder / "trained.pt")


def refuse_then_load(folder: Path) -> None:
    try:
        load(sharded_model(), folder / "four")
    except AssertionError as refusal:
        assert "cannot be built out of" in str(refusal), refusal
    else:
        raise AssertionError("TorchRec loaded a table of 4 ranks on 3")

    model = sharded_model()
    load(model, folder / "three")
    trained, loaded = torch.load(folder / "trained.pt"), residents(model)
    assert sorted(loaded) == IDS
    for raw_id in IDS:
        assert loaded[raw_id] == trained[raw_id], (raw_id, loaded[raw_id], trained[raw_id])

    # Training goes on: new ids take every free position, and no old id loses its row to them.
    train(model, [10_000 + dist.get_rank() * ROWS + i for i in range(ROWS)])
    filled = residents(model)
    assert len(filled) == ROWS - dist.get_world_size(), len(filled)
    assert all(filled.get(raw_id) == trained[raw_id] for raw_id in IDS)


def run_world(ranks: int, work: Callable[[Path], None], folder: Path) -> None:
    def member(rank: int) -> None:
        torch.manual_seed(rank)
        store = f"file://{folder}/store-{ranks}"
        dist.init_process_group("gloo", store, timedelta(minutes=5), world_size=ranks, rank=rank)
        work(folder)
        dist.barrier()
        dist.destroy_process_group()

    # Forking spares each rank the import of TorchRec.
    torch.multiprocessing.start_processes(member, nprocs=ranks, start_method="fork")


# FBGEMM can zero a row that changes hands only on a GPU. Here rows are only ever taken from the free ones.
SplitTableBatchedEmbeddingBagsCodegen.reset_embedding_weight_momentum = lambda *_, **__: None
torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    run_world(4, train_and_save, folder)
    options = ["--ranks", "3", "--to", "dcp", "--id-hash-size", str(HASH_SIZE)]
    subprocess.run([sys.argv[1], "reshard", folder / "four", folder / "three", *options], check=True)
    for name, ranks in (("four", 4), ("three", 3)):
        (table,) = json.loads(subprocess.check_output([sys.argv[1], "ids", folder / name, "--json"]))["tables"]
        homes = [routed_rank(raw_id, ranks) for raw_id in IDS]
        assert [segment["ids"] for segment in table["occupancy"]] == [homes.count(rank) for rank in range(ranks)], table
        assert table["policy"] == "DistanceLFU" and not table["faults"], table
    run_world(3, refuse_then_load, folder)
