"""Streams tensors between the library's threads and their devices, through a few pinned buffers."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from . import _core
from ._devices import Bytes, Resident, Wait, devices_of, drain, start_copies

SLOTS = 16
SLOT_BYTES = 4 << 20

#: A leaf's position, a box's offset and shape, and what is to hold it.
Request = tuple[int, tuple[int, ...], tuple[int, ...], Bytes | Resident]
T = TypeVar("T")


class Fetched(NamedTuple):
    """A tensor that stays on its device until the library reads it."""

    resident: Resident
    source: _core.FetchedBytes


def ring_for(residents: Sequence[Resident], action: Literal["read", "write"]) -> _core.Ring:
    """The ring knows them by their positions. Its copies come after the work that the caller has queued."""
    count = min(SLOTS, 2 + sum(resident.size for resident in residents) // SLOT_BYTES)
    slots = [residents[0].device.pinned(SLOT_BYTES) for _ in range(count)]
    waits: list[Wait] = [lambda: None] * count

    def start(slot: int, runs: Sequence[tuple[int, int, int, int]]) -> None:
        copies = ((residents[tensor], offset, slots[slot][at : at + size]) for tensor, offset, at, size in runs)
        waits[slot] = start_copies(copies, action)

    for device in devices_of(residents):
        device.follow_caller()
    return _core.Ring(slots, start, lambda slot: waits[slot]())


def load(loader: Callable[[Any, _core.Work], T], requests: Sequence[Request], work: _core.Work) -> T:
    """Calls a plan's or a source's `load`. However that ends, no copy is under way afterwards."""
    residents = [target for *_, target in requests if isinstance(target, Resident)]
    if not residents:
        return loader(requests, work)
    ring = ring_for(residents, "write")
    numbers = {resident: number for number, resident in enumerate(residents)}
    try:
        result = loader([(*at, (ring, numbers[to]) if isinstance(to, Resident) else to) for *at, to in requests], work)
        ring.flush()
    finally:
        drain(devices_of(residents))
    return result


def upload(memory: Bytes, resident: Resident) -> None:
    """From memory that is not pinned."""
    slot = resident.device.pinned(SLOT_BYTES)
    resident.device.follow_caller()
    for offset in range(0, memory.size, SLOT_BYTES):
        part = memory[offset : offset + SLOT_BYTES]
        slot[: part.size] = part
        start_copies([(resident, offset, slot[: part.size])], "write")()


def fetched(residents: Sequence[Resident]) -> list[Fetched]:
    if not residents:
        return []
    ring = ring_for(residents, "read")
    return [Fetched(resident, ring.fetching(number, resident.size)) for number, resident in enumerate(residents)]
