"""All that is needed of a device with memory of its own, such as a GPU."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Wait = Callable[[], None]


class Device(ABC):
    """A queue of copies, which are made in order, at some later time. Any thread may use it."""

    @abstractmethod
    def pinned(self, size_bytes: int) -> Bytes:
        """Host memory that the device can copy by itself."""

    @abstractmethod
    def follow_caller(self) -> None:
        """Makes later copies wait for the work that this thread has given the device so far."""

    @abstractmethod
    def queueing(self) -> AbstractContextManager[None]:
        """Within it, this thread may call a Resident's `write` and `read`."""

    @abstractmethod
    def mark(self) -> Wait:
        """Gives a function that waits for the copies that are queued by now."""


class Resident(ABC):
    """A tensor on a device, as the bytes of its C order. A range of it holds whole elements."""

    device: Device
    size: int

    @abstractmethod
    def write(self, offset: int, memory: Bytes) -> None:
        """Queues a copy from pinned memory."""

    @abstractmethod
    def read(self, offset: int, memory: Bytes) -> None:
        """Queues a copy to pinned memory."""

    @abstractmethod
    def sample(self, stride: int) -> bytes:
        """Every so many bytes, at once."""


def devices_of(residents: Iterable[Resident]) -> list[Device]:
    return list(dict.fromkeys(resident.device for resident in residents))


def drain(devices: Iterable[Device]) -> None:
    for device in devices:
        device.mark()()


def start_copies(copies: Iterable[tuple[Resident, int, Bytes]], action: Literal["read", "write"]) -> Wait:
    """Until the result has returned, the memory must be left alone. A failure leaves no copy under way."""
    by_device: dict[Device, list[tuple[Resident, int, Bytes]]] = defaultdict(list)
    for copy in copies:
        by_device[copy[0].device].append(copy)
    marks: list[Wait] = []
    try:
        for device, own in by_device.items():
            with device.queueing():
                for resident, offset, memory in own:
                    (resident.read if action == "read" else resident.write)(offset, memory)
            marks.append(device.mark())
    except BaseException:
        drain(by_device)
        raise

    def wait() -> None:
        for mark in marks:
            mark()

    return wait
