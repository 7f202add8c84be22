"""A batch sampler that resumes mid-epoch, on any number of ranks."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar

from . import _core
from .errors import UsageError

T = TypeVar("T")

#: What a resumed run chooses for itself. The rest of a state is the saved run's.
DEALING = ("ranks", "batch_size", "layout", "drop_last", "drop_uneven", "pad")


class Sampler:
    """A DataLoader's `batch_sampler`. Iterate over `sampler.track(loader)`, so that only delivered batches count."""

    def __init__(
        self,
        items: int,
        batch_size: int,
        *,
        rank: int = 0,
        ranks: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        layout: Literal["strided", "block"] = "strided",
        drop_last: bool = False,
        drop_uneven: bool = False,
        pad: bool = False,
        fingerprint: str = "",
    ) -> None:
        if not 0 <= rank < ranks:
            raise UsageError(f"there is no rank {rank} among {ranks}")
        self._rank = rank
        # The position is `_step` steps after the state `_start`.
        self._start: dict[str, Any] = dict(_core.blank_loader_state())
        self._start.update(items=items, fingerprint=fingerprint, shuffle=shuffle, seed=seed)
        self._start.update(zip(DEALING, (ranks, batch_size, layout, drop_last, drop_uneven, pad), strict=True))
        self._step = 0
        self._is_tracked = False
        self._dealer()  # Refuses a state that makes no sense.

    @property
    def epoch(self) -> int:
        return int(self._start["epoch"])

    def __len__(self) -> int:
        """The batches that this rank has left in the epoch."""
        return max(self._dealer().batches(self._rank) - self._step, 0)

    def __iter__(self) -> Iterator[list[int]]:
        """Outside `track`, a batch counts once it is drawn, which is right only if nothing draws ahead."""
        dealer = self._dealer()
        if self._is_tracked:
            return self._draw(dealer)
        if any(dealer.batches(rank) != dealer.steps for rank in range(self._start["ranks"])):
            raise UsageError("some ranks would run out a step early; use sampler.track(loader), pad or drop_uneven")
        return self._count(self._draw(dealer))

    def track(self, loader: Iterable[T]) -> Iterator[T | None]:
        """The rest of the epoch from a loader over this sampler. A rank that has run out gets None for that step."""
        own = len(self)
        idle = self._dealer().steps - self._step - own

        def steps() -> Iterator[T | None]:
            # Some loaders ask for the sampler's iterator only with their first batch.
            self._is_tracked = True
            try:
                batches = iter(loader)
                first = [next(batches)] if own else []
            finally:
                self._is_tracked = False
            delivered = len(first)
            if first:
                yield first.pop()
            for batch in batches if own else ():
                delivered += 1
                yield batch
            if delivered != own:
                raise UsageError(f"the loader gave {delivered} batches, not {own}; give it this sampler")
            yield from [None] * idle

        return self._count(steps())

    def state_dict(self) -> dict[str, Any]:
        return dict(self._dealer().after(self._step))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes the saved order and position, and deals the rest to this sampler's ranks."""
        _core.require_same_dataset(list(state.items()), self._start["items"], self._start["fingerprint"])
        start = {**state, **{key: self._start[key] for key in DEALING}}
        self._start, self._step = dict(_core.BatchSampler(list(start.items())).after(0)), 0

    def _dealer(self) -> _core.BatchSampler:
        return _core.BatchSampler(list(self._start.items()))

    def _draw(self, dealer: _core.BatchSampler) -> Iterator[list[int]]:
        order = _core.EpochOrder(list(self._start.items()))
        steps = range(self._step, dealer.batches(self._rank))
        return (order.items_at(dealer.positions(self._rank, step)) for step in steps)

    def _count(self, steps: Iterator[T]) -> Iterator[T]:
        for batch in steps:
            self._step += 1
            yield batch
        self._start, self._step = {**self._start, "epoch": self.epoch + 1, "consumed": "none"}, 0
