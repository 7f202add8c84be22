"""torch's CUDA devices, and the tensors on them. Imported only once the program has imported torch."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import torch

from . import _core
from ._devices import Bytes, Device, Resident, Wait


class CudaDevice(Device):
    """Copies on a stream of its own.

    Whoever starts a copy holds both its ends until it has waited for it on the host. So no tensor needs record_stream,
    and no stream of the program needs to wait for this one.
    """

    def __init__(self, device: Any) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)

    def pinned(self, size_bytes: int) -> Bytes:
        with torch.cuda.device(self.device):
            memory: Bytes = torch.empty(size_bytes, dtype=torch.uint8, device="cpu", pin_memory=True).numpy()
        return memory

    def follow_caller(self) -> None:
        self.stream.wait_stream(torch.cuda.current_stream(self.device))

    @contextlib.contextmanager
    def queueing(self) -> Iterator[None]:
        # A new thread is on device 0, where torch.cuda.stream alone would make a context as it goes back.
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield

    def mark(self) -> Wait:
        # A thread that waits for a blocking event sleeps, and leaves its core to those that read.
        event = torch.cuda.Event(blocking=True)
        with torch.cuda.device(self.device):
            event.record(self.stream)

        def wait() -> None:
            with torch.cuda.device(self.device):
                event.synchronize()

        return wait


@functools.cache
def device_at(device: Any) -> Device | None:
    """For a tensor's `device`. None for the CPU, and for a device whose tensors are copied whole."""
    return CudaDevice(device) if device.type == "cuda" else None


def flat_bytes(tensor: Any) -> Any:
    """Of a contiguous tensor."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def dense(tensor: Any) -> Any:
    return tensor.resolve_conj().resolve_neg().contiguous()


class TorchResident(Resident):
    def __init__(self, tensor: Any, device: Device) -> None:
        self.tensor, self.device = tensor, device
        self.size = tensor.numel() * tensor.element_size()
        self.is_dense = tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()

    def pairs(self, offset: int, memory: Bytes) -> Iterator[tuple[Any, Any]]:
        """The views of the tensor that hold the range, each with its like in `memory`."""
        if self.is_dense:
            yield flat_bytes(self.tensor)[offset : offset + memory.size], torch.from_numpy(memory)
            return
        item = self.tensor.element_size()
        for corner, shape in _core.boxes_of_run(
            tuple(self.tensor.shape), offset // item, (offset + memory.size) // item
        ):
            part = self.tensor[tuple(slice(start, start + size) for start, size in zip(corner, shape, strict=True))]
            size = math.prod(shape) * item
            yield part, torch.from_numpy(memory[:size]).view(self.tensor.dtype).reshape(shape)
            memory = memory[size:]

    def write(self, offset: int, memory: Bytes) -> None:
        with torch.inference_mode(self.tensor.is_inference()):
            for part, host in self.pairs(offset, memory):
                part.copy_(host, non_blocking=True)

    def read(self, offset: int, memory: Bytes) -> None:
        for part, host in self.pairs(offset, memory):
            # torch would conjugate on the host, before the copy has arrived.
            host.copy_(dense(part), non_blocking=True)

    def sample(self, stride: int) -> bytes:
        sampled: bytes = flat_bytes(dense(self.tensor))[::stride].cpu().numpy().tobytes()
        return sampled
