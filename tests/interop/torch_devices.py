"""The package's CUDA calls, on CPU tensors and against a stand-in for torch.cuda whose streams run late."""

import contextlib
import multiprocessing
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import shardscope
from shardscope import _ring, _torch_devices

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from stand_in_device import Queue

current = threading.local()
real_copy, real_empty = torch.Tensor.copy_, torch.empty


class Stream(Queue):
    def __init__(self, _device=None):
        super().__init__(0.001)
        self.copies = 0

    def wait_stream(self, other):
        self.add(other.mark())


class Event:
    def __init__(self, blocking):
        assert blocking

    def record(self, stream):
        assert current.device
        self.wait = stream.mark()

    def synchronize(self):
        assert current.device
        self.wait()


@contextlib.contextmanager
def setting(name, value):
    before = getattr(current, name, None)
    setattr(current, name, value)
    try:
        yield
    finally:
        setattr(current, name, before)


def late_copy(target, source, non_blocking=False):
    if not non_blocking:
        return real_copy(target, source)
    assert current.device and not source.is_conj()
    is_inference = torch.is_inference_mode_enabled()

    def copy():
        with torch.inference_mode(is_inference):
            real_copy(target, source)

    current.stream.copies += 1
    current.stream.add(copy)
    return target


@contextlib.contextmanager
def as_if_on_cuda():
    """Gives the stream of the program. That of the package must have made copies, and finished them."""
    program, fakes = Stream(), contextlib.ExitStack()
    for owner, name, fake in [
        (torch.cuda, "Stream", Stream),
        (torch.cuda, "Event", Event),
        (torch.cuda, "device", lambda device: setting("device", device)),
        (torch.cuda, "stream", lambda stream: setting("stream", stream)),
        (torch.cuda, "current_stream", lambda _device: program),
        (torch.Tensor, "copy_", late_copy),
        (torch, "empty", lambda *sizes, pin_memory=False, **options: real_empty(*sizes, **options)),
        (_torch_devices, "device_at", lambda at: device if at.type == "cpu" else None),
        (_ring, "SLOTS", 2),
        (_ring, "SLOT_BYTES", 4096),
    ]:
        fakes.enter_context(mock.patch.object(owner, name, fake))
    with fakes:
        device = _torch_devices.CudaDevice(torch.device("cpu"))
        yield program
    assert device.stream.copies and device.stream.is_idle(), device.stream.failures


def tensors(make):
    with torch.inference_mode():
        inference = make(50, 30)
    tied = torch.nn.Parameter(make(40, 70))
    return {
        "plain": make(70, 90).bfloat16(),
        "transposed": make(7, 50, 31).permute(2, 0, 1),
        "strided": make(60, 80).double()[5:, ::3],
        "conjugate": torch.complex(make(30, 30), make(30, 30)).conj(),
        "conjugate scalar": torch.complex(make(()), make(())).conj(),
        "bool": make(5001) > 0,
        "scalar": make(()),
        "none": make(0, 3),
        "inference": inference,
        "tied": tied,
        "tied too": tied,
    }


def same(ours, theirs):
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def one_process(folder):
    state = tensors(torch.randn)
    with as_if_on_cuda() as program:
        program.add(lambda: state["plain"].add_(1), delay=0.2)
        shardscope.save(state, folder / "streamed")
        shardscope.save_async(state, folder / "staged").result()
    for name in ("streamed", "staged"):
        assert same(shardscope.restore(folder / name, framework="torch"), state)

    for mode in (contextlib.nullcontext, torch.inference_mode):
        like = tensors(torch.zeros)
        version = like["tied"]._version
        with as_if_on_cuda() as program, mode():
            program.add(like["plain"].zero_, delay=0.2)
            shardscope.restore(folder / "streamed", like=like)
            program.mark()()
        assert same(like, state) and like["tied"]._version > version

    with as_if_on_cuda():
        made = shardscope.restore(folder / "streamed", device="cpu")
    assert same(made, state) and made["tied"] is made["tied too"]
    with as_if_on_cuda():
        metas = {name: tensor.to("meta") for name, tensor in state.items()}
        assert same(shardscope.restore(folder / "streamed", like=metas, device="cpu"), state)
    assert same(shardscope.restore(folder / "streamed", device="cpu"), state)

    trained = torch.nn.Linear(60, 50)
    shardscope.save(trained, folder / "module")
    with as_if_on_cuda():
        module, restorer = torch.nn.Linear(60, 50, device="meta"), shardscope.Restorer()
        restorer.restore(folder / "module")
        restorer.attach(module)
    assert same(module.state_dict(), trained.state_dict())


def views_of_one_storage_are_not_mapped_together(folder):
    whole = torch.randn(200, 200)
    views = {"whole": whole, "rows": whole[50:], "turned": whole.T}
    torch.save(views, folder / "views.pt")
    mapped = shardscope.restore(folder / "views.pt", framework="torch", mmap=True)
    assert same(mapped, views) and "views.pt" in Path("/proc/self/maps").read_text()
    mapped["whole"].zero_()
    assert torch.equal(mapped["rows"], whole[50:])


def one_of_two(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    mesh, whole = init_device_mesh("cpu", (2,)), torch.arange(61 * 51.0).reshape(61, 51)
    state = {"w": distribute_tensor(whole, mesh, [Shard(0)]), "same": whole.T, "own": whole + rank}
    like = {"w": distribute_tensor(torch.zeros(61, 51), mesh, [Shard(1)]), "same": ..., "own": ...}
    meta = type(like["w"]).from_local(
        like["w"].to_local().to("meta"), mesh, [Shard(1)], shape=whole.shape, stride=(51, 1)
    )
    with as_if_on_cuda(), warnings.catch_warnings(record=True) as warned:
        shardscope.save(state, folder / "sharded")
        shardscope.restore(folder / "sharded", like=like)
        made = shardscope.restore(folder / "sharded", like=like | {"w": meta})
    assert [str(warning.message)[:13] for warning in warned] == ["'own' differs"] * (rank == 0)
    assert torch.equal(like["w"].full_tensor(), whole) and torch.equal(made["w"].full_tensor(), whole)
    dist.destroy_process_group()


with tempfile.TemporaryDirectory() as name:
    ranks = [multiprocessing.get_context("fork").Process(target=one_of_two, args=(i, Path(name))) for i in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert [process.exitcode for process in ranks] == [0, 0]
    one_process(Path(name))
    views_of_one_storage_are_not_mapped_together(Path(name))
