"""TorchRec's zero-collision hashing: each frequent raw id has a row of an embedding table to itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._plans import StrPath, open_source
from .errors import UsageError

Column = NDArray[np.int64]

#: TorchRec's bounds are always this many, with -1 after the last.
STORED_BOUNDS = 1025
FREE_ID = np.iinfo(np.int64).max


def _as_ids(ids: ArrayLike) -> Column:
    array = np.asarray(ids)
    if array.size and array.dtype.kind not in "iu":
        raise UsageError(f"ids must be integers, not {array.dtype}")
    return np.asarray(array, np.int64, order="C")


class IdTable:
    """One rank's segment of an id table, which owns `size` rows from `first_row` on. The last is for unknown ids.

    The `settings` are policy ("lfu", "lru", "distance_lfu"), eviction_interval, decay, filter ("none", "average",
    "dynamic", "probabilistic"), multiplier, probability and seed.
    """

    def __init__(self, size: int, first_row: int = 0, **settings: Any) -> None:
        self._core = _core.IdTable(_core.IdTableSettings(**settings), size, first_row)

    @classmethod
    def resume(cls, path: StrPath, name: str, rank: int = 0, **settings: Any) -> "IdTable":
        """That rank's segment of a saved table, by the name that `shardscope ids` shows."""
        saved = _core.read_id_table(open_source(path), name)
        table = cls.__new__(cls)
        table._core = _core.IdTable.resume(_core.IdTableSettings(**settings), saved, rank)
        return table

    @staticmethod
    def rank_of(raw_id: int, hash_size: int, ranks: int) -> int:
        """The rank that TorchRec sends an id to, given its `input_hash_size`."""
        return _core.rank_of_id(raw_id, hash_size, ranks)

    @staticmethod
    def tensors(name: str, segments: Sequence["IdTable"], embedding: Any) -> dict[str, Any]:
        """A whole table, from its ranks' segments in order, under TorchRec's keys and ready for save()."""
        whole = _core.join_segments([segment._core.state for segment in segments])
        if len(embedding) != whole.bounds[-1]:
            raise UsageError(f"the id table '{name}' has {whole.bounds[-1]} rows, but its embedding {len(embedding)}")
        columns = {
            "_output_segments_tensor": np.array(whole.bounds + [-1] * (STORED_BOUNDS - len(whole.bounds)), np.int64),
            "_current_iter_tensor": np.array([whole.step], np.int64),
            "_mch_sorted_raw_ids": whole.ids,
            "_mch_remapped_ids_mapping": whole.rows,
            "_mch_counts": whole.counts,
            "_mch_last_access_iter": whole.last_access,
        }
        prefix = f"_managed_collision_collection._managed_collision_modules.{name}."
        index = {prefix + key: column for key, column in columns.items() if column.size}
        return {**index, f"_embedding_module.embeddings.{name}.weight": embedding}

    def remap(self, ids: ArrayLike) -> Column:
        """Each id's row, or the fallback row."""
        raw = _as_ids(ids)
        rows = np.empty_like(raw)
        self._core.remap(raw.reshape(-1), rows.reshape(-1))
        return rows

    def train(self, ids: ArrayLike) -> tuple[Column, Column]:
        """A training step. Gives each id's row, and the rows that went to new ids, which the caller should reset."""
        raw = _as_ids(ids)
        rows = np.empty_like(raw)
        return rows, np.array(self._core.train(raw.reshape(-1), rows.reshape(-1)) or [], np.int64)

    def to_dict(self) -> dict[int, int]:
        """The row of each id that it holds."""
        ids, rows = self._core.state.ids, self._core.state.rows
        return dict(zip(ids[ids != FREE_ID].tolist(), rows[ids != FREE_ID].tolist(), strict=True))
