"""What `--to torch`, `--to dcp` and `--to npz` write loads in its own framework, with equal values and types."""

import argparse
import collections
import dataclasses
import os
import pickle
import random
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

SHARDSCOPE = os.path.abspath(sys.argv[1])
NUMPY_DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]
TORCH_DTYPES = [
    *NUMPY_DTYPES,
    *("bfloat16", "complex32", "float4_e2m1fn_x2", "float8_e8m0fnu"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
]


class Point(NamedTuple):
    x: int
    y: torch.Tensor


@dataclasses.dataclass(slots=True)
class Slotted:
    width: int


class Tagged(torch.Tensor):
    pass


def shardscope(*words: str) -> str:
    done = subprocess.run([SHARDSCOPE, *words, "--verify"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def bytes_of(tensor: torch.Tensor) -> bytes:
    return tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes() if tensor.numel() else b""


def assert_same(found: Any, wanted: Any, where: str = "") -> None:
    assert type(found) is type(wanted), (where, type(found), type(wanted))
    if isinstance(wanted, torch.Tensor):
        for name in ("dtype", "shape", "layout", "requires_grad"):
            assert getattr(found, name) == getattr(wanted, name), (where, name)
        dense = torch.dequantize if wanted.is_quantized else torch.Tensor.to_dense
        assert bytes_of(dense(found)) == bytes_of(dense(wanted)), where
    elif isinstance(wanted, np.ndarray):
        assert (found.dtype, found.shape, found.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes()), where
    elif isinstance(wanted, dict):
        assert_same(list(found), list(wanted), f"{where} keys")
        for key, value in wanted.items():
            assert_same(found[key], value, f"{where}/{key}")
    elif isinstance(wanted, (list, tuple)):
        assert len(found) == len(wanted), where
        for index, value in enumerate(wanted):
            assert_same(found[index], value, f"{where}/{index}")
    elif not isinstance(wanted, torch.nn.Module):
        assert found == wanted, (where, found, wanted)
    if getattr(wanted, "__dict__", None) and not isinstance(wanted, type):
        assert_same(vars(found), vars(wanted), f"{where} attributes")


def every_dtype(names: list[str]) -> dict[str, torch.Tensor]:
    tensors = {}
    for name in names:
        dtype = getattr(torch, name)
        raw = torch.randint(2 if name == "bool" else 256, (5, 3 * dtype.itemsize), dtype=torch.uint8)
        tensors[name] = raw.view(dtype)
    return tensors | {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3), "row": torch.arange(7)}


def assert_sound_zip(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None


def trained() -> tuple[torch.nn.Module, torch.optim.AdamW, torch.optim.lr_scheduler.MultiStepLR]:
    model = torch.nn.Sequential(torch.nn.Embedding(7, 4), torch.nn.LayerNorm(4), torch.nn.Linear(4, 7))
    model[2].weight = model[0].weight
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 5])
    model(torch.arange(7)).square().sum().backward()
    optimizer.step()
    scheduler.step()
    return model, optimizer, scheduler


def plain_tree_loads_restricted_and_mapped() -> None:
    saved = every_dtype(TORCH_DTYPES) | {
        "numbers": [0, -1, 255, 256, 2**31, -(2**31) - 1, 2**63, -(2**63) - 1, -(2**71), 7**200, -0.0, float("inf")],
        "others": (None, True, "é\n", b"\x00\xff", bytearray(b"ab"), {1, 2}, torch.Size([2, 3]), (), [], {}, set()),
        "torch": [torch.bfloat16, torch.device("cuda:1"), torch.nn.Parameter(torch.ones(2)), 1 + 2j],
        "keys": {1: "a", "1": "b", None: "c", 2.5: "d", (0, "q", 2**70): "e", b"k": "f", "a/b%": "g", "": "h"},
        "counter": collections.Counter("abca"),
        "sparse": torch.eye(3).to_sparse(),
    }
    torch.save(saved, "plain.pt")
    assert "weights_only" not in shardscope("restore", "plain.pt", "out.pt", "--to", "torch")
    assert_sound_zip("out.pt")
    for mmap in (False, True):
        assert_same(torch.load("out.pt", weights_only=True, mmap=mmap), saved)


def training_checkpoint_survives_hdf5() -> None:
    model, optimizer, scheduler = trained()
    shared = [torch.ones(2), 3]
    noted = torch.ones(2, requires_grad=True)
    noted.note = {"seed": 2**80}
    saved = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "rng": {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()},
        "args": argparse.Namespace(lr=0.1, layers=[1, 2], nothing=argparse.Namespace()),
        "sparse": [torch.eye(3).to_sparse(), torch.eye(3).to_sparse_csr()],
        "quantised": torch.quantize_per_tensor(torch.rand(4), 0.1, 3, torch.qint8),
        "arrays": [np.random.rand(300, 200), np.zeros((0, 2), np.int16), np.array(True)],
        "scalars": [np.float32(0.1), np.float16(3), np.int8(-3), np.uint64(2**64 - 1), np.True_, np.str_("é€")],
        "default": collections.defaultdict(int, a=1),
        "objects": [Point(1, torch.ones(1)), Slotted(3), frozenset([4]), collections.deque([1, 2]), -(3**2000)],
        "tensors": [noted, torch.ones(2).as_subclass(Tagged)],
        "shared": [shared, shared],
        "module": model,
    }
    torch.save(saved, "training.pt")
    shardscope("reshard", "training.pt", "native", "--ranks", "3")
    remark = shardscope("restore", "native", "back.pt", "--to", "torch")
    assert "weights_only=False" in remark and "argparse.Namespace" in remark, remark
    assert_sound_zip("back.pt")
    back = torch.load("back.pt", weights_only=False)
    assert_same(back, saved)
    assert back["default"].default_factory is int
    assert back["shared"][0] is back["shared"][1]
    assert back["model"]["0.weight"].data_ptr() == back["model"]["2.weight"].data_ptr()
    assert back["module"][0].weight is back["module"][2].weight
    optimizer.load_state_dict(back["optimizer"])


def cycles_are_closed_again() -> None:
    ring = {"weight": torch.ones(1)}
    ring["self"] = [ring]
    torch.save(ring, "ring.pt")
    shardscope("restore", "ring.pt", "ring-out.pt", "--to", "torch")
    back = torch.load("ring-out.pt", weights_only=True)
    assert back["self"][0] is back


def numpy_state_loads_with_safe_globals() -> None:
    saved = {"numpy": np.random.get_state()}
    torch.save(saved, "rng.pt")
    shardscope("restore", "rng.pt", "rng-out.pt", "--to", "torch")
    try:
        torch.load("rng-out.pt", weights_only=True)
    except pickle.UnpicklingError:
        allowed = [np.empty(0).__reduce__()[0], np.ndarray, np.dtype, type(np.dtype(np.uint32))]
        with torch.serialization.safe_globals(allowed):
            assert_same(torch.load("rng-out.pt", weights_only=True), saved)
    else:
        raise AssertionError("the restricted loader took a NumPy array")


def each_rank_gets_its_part() -> None:
    saved = {"qkv": torch.rand(3, 8), "up": torch.rand(5, 2), "norm": torch.rand(4), "step": 7}
    torch.save(saved, "whole.pt")
    rules = ["--shard", "qkv=-,tp", "--fused", "qkv=1:4,2,2", "--shard", "up=tp", "--shard", "norm=-"]
    shardscope("reshard", "whole.pt", "ranks", "--mesh", "tp=2", "--to", "torch", *rules)
    for rank in range(2):
        qkv = torch.cat([part.chunk(2, 1)[rank] for part in saved["qkv"].split([4, 2, 2], 1)], 1)
        found = torch.load(f"ranks/consolidated.0{rank}.pth", weights_only=True, mmap=True)
        assert_same(found, saved | {"qkv": qkv, "up": saved["up"].chunk(2)[rank]})


def dcp_holds_every_dtype() -> None:
    saved = every_dtype(TORCH_DTYPES)
    torch.save(saved, "dtypes.pt")
    shardscope("reshard", "dtypes.pt", "dtypes", "--ranks", "4", "--to", "dcp")
    loaded = {name: torch.empty_like(tensor) for name, tensor in saved.items()}
    dcp.load(loaded, checkpoint_id="dtypes")
    assert_same(loaded, saved)


def dcp_names_are_those_of_dcp() -> None:
    def state() -> dict[str, Any]:
        model, optimizer, scheduler = trained()
        return {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "scheduler": scheduler.state_dict(),
            "mixed": [1, [random.random(), 2], [torch.rand(3)], (torch.rand(5), {"a": 1})],
            "rng": [np.random.rand(3), argparse.Namespace(seed=random.random())],
        }

    saved = state()
    torch.save(saved, "state.pt")
    dcp.save(saved, checkpoint_id="theirs")
    theirs = dcp.FileSystemReader("theirs").read_metadata()
    dcp_to_torch_save("theirs", "theirs.pt")
    for source in ("state.pt", "theirs"):
        shardscope("reshard", source, "ours", "--ranks", "3", "--to", "dcp", "--overwrite")
        assert dcp.FileSystemReader("ours").read_metadata().planner_data == theirs.planner_data
        dcp_to_torch_save("ours", "ours.pt")
        assert_same(torch.load("ours.pt", weights_only=False), torch.load("theirs.pt", weights_only=False))
        loaded = state()
        dcp.load(loaded, checkpoint_id="ours")
        for key in ("model", "mixed", "rng"):
            assert_same(loaded[key], saved[key], key)


def npz_holds_every_dtype() -> None:
    saved = every_dtype(NUMPY_DTYPES)
    torch.save({"é": saved}, "arrays.pt")
    shardscope("restore", "arrays.pt", "arrays.npz", "--to", "npz")
    assert_sound_zip("arrays.npz")
    with np.load("arrays.npz") as found:
        assert_same(dict(found), {f"é/{name}": tensor.numpy() for name, tensor in saved.items()})


CHECKS: list[Callable[[], None]] = [
    plain_tree_loads_restricted_and_mapped,
    training_checkpoint_survives_hdf5,
    cycles_are_closed_again,
    numpy_state_loads_with_safe_globals,
    each_rank_gets_its_part,
    dcp_holds_every_dtype,
    dcp_names_are_those_of_dcp,
    npz_holds_every_dtype,
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for check in CHECKS:
            check()
            print("passed:", check.__name__)
