"""The pinned memory in which a save in the background holds device tensors. It is kept from one save to the next."""

import os
from collections.abc import Sequence

from ._devices import Bytes, Resident, devices_of, drain, start_copies

ALIGNMENT = 256
#: A tensor that is not contiguous is gathered on its device first, this much at a time.
COPY_BYTES = 64 << 20

#: The blocks of the last save that has ended. No running save reads them.
_spare: list[list[Bytes]] = []
os.register_at_fork(after_in_child=_spare.clear)


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def _block_size(least: int, wanted: int) -> int:
    """A power of two, since torch rounds pinned memory up to one."""
    return max(1 << (least - 1).bit_length(), 1 << (wanted.bit_length() - 1))


class Staging:
    """A copy of each resident, which is valid until `release`."""

    def __init__(self, residents: Sequence[Resident]) -> None:
        self._blocks: list[Bytes] = []
        self.copies = self._place(residents) if residents else []
        devices = devices_of(residents)
        for device in devices:
            device.follow_caller()
        pieces = (
            (resident, offset, memory[offset : offset + COPY_BYTES])
            for resident, memory in zip(residents, self.copies, strict=True)
            for offset in range(0, resident.size, COPY_BYTES)
        )
        try:
            start_copies(pieces, "read")
        finally:
            drain(devices)

    def _place(self, residents: Sequence[Resident]) -> list[Bytes]:
        """The largest first, each in the first block with room, so the same state fits the same blocks again."""
        try:
            blocks = _spare.pop()
        except IndexError:
            blocks = []
        rooms = list(blocks)
        places: dict[Resident, Bytes] = {}
        left = sum(_padded(resident.size) for resident in residents)
        for resident in sorted(residents, key=lambda resident: -resident.size):
            size = _padded(resident.size)
            block = next((i for i, room in enumerate(rooms) if room.size >= size), len(rooms))
            if block == len(rooms):
                blocks.append(resident.device.pinned(_block_size(size, left)))
                rooms.append(blocks[-1])
            places[resident], rooms[block] = rooms[block][: resident.size], rooms[block][size:]
            left -= size
        self._blocks = [block for block, room in zip(blocks, rooms, strict=True) if room.size < block.size]
        return [places[resident] for resident in residents]

    def release(self) -> None:
        """Once nothing reads the copies any more."""
        blocks, self._blocks = self._blocks, []
        if blocks:
            _spare[:] = [blocks]
