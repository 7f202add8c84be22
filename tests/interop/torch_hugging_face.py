"""transformers and the safetensors library load what `--to safetensors` writes."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import safetensors
import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.multiprocessing as mp
import transformers
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

RANKS = 2
DTYPES = """bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64 complex64
    float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2"""


def convert(source: Path, destination: Path, *options: str) -> None:
    command = [sys.argv[1], "restore", source, destination, "--to", "safetensors", "--verify", *options]
    subprocess.run(command, check=True)


def save_sharded(rank: int, weights: dict[str, torch.Tensor], folder: Path) -> None:
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    model = {name: distribute_tensor(tensor, mesh, [Shard(0)]) for name, tensor in weights.items()}
    moments = {name: {"exp_avg": tensor * 2} for name, tensor in model.items()}
    dcp.save({"model": model, "optimizer": moments, "step": 7}, checkpoint_id=folder / "run" / "step-7")
    dist.destroy_process_group()


def dcp_becomes_a_bfloat16_model(folder: Path) -> None:
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=101, n_positions=16, n_embd=24, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0, dtype="float32"
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    config.save_pretrained(folder / "run")
    mp.start_processes(save_sharded, (model.state_dict(), folder), nprocs=RANKS, start_method="fork")

    tokens = torch.randint(101, (2, 16))
    wanted = model.to(torch.bfloat16)(tokens).logits
    for name, options, files in [("whole", [], 1), ("shards", ["--max-shard-size", "16KB"], 3)]:
        convert(folder / "run" / "step-7", folder / name, "--root", "model", "--cast", "*=bfloat16", *options)
        assert len(list((folder / name).glob("*.safetensors"))) == files
        loaded, report = transformers.AutoModelForCausalLM.from_pretrained(folder / name, output_loading_info=True)
        assert not any(report.values()), report
        assert {"missing_keys", "unexpected_keys"} <= report.keys()
        assert loaded.dtype == torch.bfloat16, loaded.dtype
        assert torch.equal(loaded(tokens).logits, wanted)
    index = json.loads((folder / "shards" / "model.safetensors.index.json").read_text())
    assert index["metadata"]["total_size"] == sum(tensor.nbytes for tensor in model.state_dict().values())


def bits(tensor: torch.Tensor) -> tuple[torch.dtype, torch.Size, list[int]]:
    return tensor.dtype, tensor.shape, tensor.flatten().view(torch.uint8).tolist()


def every_dtype_loads(folder: Path) -> None:
    tensors = {"scalar": torch.tensor(1.5), "empty": torch.zeros(0, 3), 'a/b "é"%': torch.ones(1)}
    for name in DTYPES.split():
        dtype = getattr(torch, name)
        noise = torch.randint(2 if name == "bool" else 256, (3, 5 * dtype.itemsize), dtype=torch.uint8)
        tensors[name] = noise.view(dtype)
    safetensors.torch.save_file(tensors, folder / "in.safetensors", {"note": "kept"})
    convert(folder / "in.safetensors", folder / "out.safetensors")
    loaded = safetensors.torch.load_file(folder / "out.safetensors")
    assert loaded.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert bits(loaded[name]) == bits(tensor), name
    with safetensors.safe_open(folder / "out.safetensors", "pt") as file:
        assert file.metadata() == {"note": "kept", "format": "pt"}


if __name__ == "__main__":
    # A forked process cannot use its parent's pool of threads.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        dcp_becomes_a_bfloat16_model(Path(scratch))
        every_dtype_loads(Path(scratch))
