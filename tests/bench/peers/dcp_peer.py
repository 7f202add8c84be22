"""What torch.distributed.checkpoint does for the same work, and the inputs that it saves for the benchmark."""

import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint import metadata as meta
from torch.distributed.checkpoint.filesystem import _StorageInfo
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import Shard, empty


def run_world(ranks: int, work: Callable[[DeviceMesh], None]) -> None:
    def member(rank: int, store: str) -> None:
        torch.set_num_threads(1)
        dist.init_process_group("gloo", init_method=f"file://{store}/store", rank=rank, world_size=ranks)
        work(init_device_mesh("cpu", (ranks,)))
        dist.destroy_process_group()

    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as store:
        torch.multiprocessing.start_processes(member, (store,), nprocs=ranks, start_method="fork")


def llama_shapes() -> dict[str, tuple[int, ...]]:
    width, hidden, vocabulary = 1024, 2816, 32000
    layer = {f"self_attn.{name}_proj": (width, width) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (hidden, width), "mlp.up_proj": (hidden, width), "mlp.down_proj": (width, hidden)}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    shapes = {f"layers.{i}.{name}.weight": shape for i in range(12) for name, shape in layer.items()}
    return shapes | {"embed_tokens.weight": (vocabulary, width), "lm_head.weight": (vocabulary, width)}


def generate(folder: str) -> None:
    """2 GiB on 8 ranks: a bfloat16 model and its two float32 Adam moments."""

    def save(mesh: DeviceMesh) -> None:
        def part(dtype: torch.dtype) -> dict[str, torch.Tensor]:
            tensors = {
                name: empty(shape, dtype=dtype, device_mesh=mesh, placements=[Shard(0)])
                for name, shape in llama_shapes().items()
            }
            for tensor in tensors.values():
                tensor.to_local().uniform_()
            return tensors

        torch.manual_seed(dist.get_rank())
        moments = {"exp_avg": part(torch.float32), "exp_avg_sq": part(torch.float32)}
        dcp.save({"model": part(torch.bfloat16), "optimizer": moments}, checkpoint_id=folder)

    run_world(8, save)


def generate_wide(folder: str) -> None:
    """The `.metadata` of 1,000 tensors on 1,024 ranks, from DCP's own classes, beside data files that are all holes."""
    ranks, tensors, item_bytes = 1024, 1000, 34_345
    names = [f"model.layers.{i}.weight" for i in range(tensors)]
    entries, storage = {}, {}
    for name in names:
        chunks = [meta.ChunkStorageMetadata(torch.Size([4 * rank, 0]), torch.Size([4, 4096])) for rank in range(ranks)]
        entries[name] = meta.TensorStorageMetadata(
            meta.TensorProperties(torch.bfloat16), torch.Size([4 * ranks, 4096]), chunks
        )
    Path(folder).mkdir()
    for rank in range(ranks):
        file = f"__{rank}_0.distcp"
        with Path(folder, file).open("wb") as data:
            data.truncate(tensors * item_bytes)
        # Each rank's results reach the coordinator in a pickle of their own, so ranks share no strings.
        for i, name in enumerate(pickle.loads(pickle.dumps(names))):
            storage[meta.MetadataIndex(name, [4 * rank, 0], rank)] = _StorageInfo(file, i * item_bytes, item_bytes)
    nesting = {name: tuple(name.split(".", 1)) for name in names}
    with Path(folder, ".metadata").open("wb") as output:
        pickle.dump(meta.Metadata(entries, nesting, storage, version="1.0.0"), output)


def ls(folder: str) -> None:
    for name, entry in dcp.FileSystemReader(folder).read_metadata().state_dict_metadata.items():
        print(name, entry.properties.dtype, list(entry.size), len(entry.chunks))


def read_metadata(folder: str) -> None:
    start = time.perf_counter()
    metadata = dcp.FileSystemReader(folder).read_metadata()
    print(len(metadata.storage_data), time.perf_counter() - start)


def reshard(source: str, destination: str) -> None:
    def load_and_save(mesh: DeviceMesh) -> None:
        state = {
            name: empty(entry.size, dtype=entry.properties.dtype, device_mesh=mesh, placements=[Shard(0)])
            for name, entry in dcp.FileSystemReader(source).read_metadata().state_dict_metadata.items()
        }
        dist.barrier()
        start = time.perf_counter()
        dcp.load(state, checkpoint_id=source)
        dcp.save(state, checkpoint_id=destination)
        if dist.get_rank() == 0:
            print(time.perf_counter() - start, flush=True)

    run_world(4, load_and_save)


def to_file(source: str, destination: str) -> None:
    start = time.perf_counter()
    dcp_to_torch_save(source, destination)
    with Path(destination).open("rb") as file:
        os.fsync(file.fileno())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    functions = (generate, generate_wide, ls, read_metadata, reshard, to_file)
    commands = {command.__name__: command for command in functions}
    commands[sys.argv[1]](*sys.argv[2:])
