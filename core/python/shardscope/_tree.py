"""A checkpoint as a lazy tree, of which only what is asked for is read."""

import html
import itertools
import json
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays import Box, allocate, numpy_dtype
from ._flatten import PLACEHOLDER, key_text, naming
from ._plans import Option, Recipe, StrPath, open_source, warn_all
from ._restore import Framework, Opaque, as_tensor
from .errors import CorruptError, NotFoundError

#: A slice with a step is read in bands of about this size.
BAND_BYTES = 32 << 20
MOST_ROWS_SHOWN = 40


class Tensor:
    """A saved tensor. Index it as a NumPy array to read that part."""

    def __init__(self, source: _core.Source, position: int, leaf: _core.Leaf, mmap: bool = False) -> None:
        self._source, self._position, self._leaf, self._mmap = source, position, leaf, mmap
        self.path = leaf.path
        self.shape = tuple(leaf.shape)
        self.ndim, self.size, self.nbytes = len(self.shape), math.prod(self.shape), leaf.size_bytes

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._leaf.dtype)

    @property
    def shards(self) -> list[tuple[int, tuple[slice, ...]]]:
        """Each rank that held a part, and the index of that part."""
        return [
            (rank, tuple(slice(start, start + size) for start, size in zip(offset, shape, strict=True)))
            for rank, offset, shape in self._source.checkpoint.shards(self._position)
        ]

    def read(self, framework: Framework = "numpy") -> Any:
        """All of it."""
        return self._read(Box.whole(self.shape), framework)

    def _read(self, box: Box, framework: Framework = "numpy") -> Any:
        if self._leaf.damage:
            raise CorruptError(f"cannot read '{_core.printable(self.path)}': {self._leaf.damage}")
        memory = self._source.map(self._position, *box) if self._mmap else None
        if memory is None:
            memory = allocate(self._leaf.dtype, box.shape)
            self._source.load([(self._position, *box, memory)], _core.Work(threads=1 if memory.size < 1 << 22 else 0))
        with naming(self.path):
            return as_tensor(memory, self._leaf.dtype, box.shape, framework)

    def _read_ranges(self, ranges: list[range]) -> NDArray[Any]:
        """`ranges` rise."""
        shape = tuple(map(len, ranges))
        spans = tuple(part[-1] + 1 - part[0] if part else 0 for part in ranges)
        if spans != shape and math.prod(spans) * self.dtype.itemsize > BAND_BYTES:
            cut = next(d for d, size in enumerate(shape) if size > 1)
            halves = ranges[cut][: shape[cut] // 2], ranges[cut][shape[cut] // 2 :]
            return np.concatenate(
                [self._read_ranges([*ranges[:cut], half, *ranges[cut + 1 :]]) for half in halves], cut
            )
        whole: NDArray[Any] = self._read(Box(tuple(part[0] if part else 0 for part in ranges), spans))
        return whole if spans == shape else whole[tuple(slice(None, None, part.step) for part in ranges)].copy()

    def __getitem__(self, index: Any) -> Any:
        parts = [
            np.asarray(part) if isinstance(part, list) else part
            for part in (index if isinstance(index, tuple) else (index,))
        ]
        widths = [_dimensions_taken(part) for part in parts]
        if sum(widths) > self.ndim:
            raise IndexError(f"{sum(widths)} indices are too many for a tensor of {self.ndim} dimensions")
        ranges: list[range] = []
        within: list[Any] = []
        for part, width in zip(parts, widths, strict=True):
            if part is ... or width == 0 or getattr(part, "dtype", None) == np.bool_:
                count = self.ndim - sum(widths) if part is ... else width
                ranges += map(range, self.shape[len(ranges) : len(ranges) + count])
                within.append(part)
            else:
                needed, relative = _narrowed(part, self.shape[len(ranges)])
                ranges.append(needed)
                within.append(relative)
        return self._read_ranges([*ranges, *map(range, self.shape[len(ranges) :])])[tuple(within)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a saved tensor cannot be used without reading it")
        return np.asarray(self.read(), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no dimension has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Tensor '{_core.printable(self.path)}' {_describe(self._leaf)}>"


def _dimensions_taken(part: Any) -> int:
    if part is None or part is ... or isinstance(part, bool):
        return 0
    return int(part.ndim) if getattr(part, "dtype", None) == np.bool_ else 1


def _narrowed(part: Any, size: int) -> tuple[range, Any]:
    """What to read of a dimension, and the index into that."""
    if isinstance(part, slice):
        chosen = range(size)[part]
        return (chosen, slice(None)) if chosen.step > 0 else (chosen[::-1], slice(None, None, -1))
    indices = np.asarray(part if hasattr(part, "ndim") else operator.index(part))
    if indices.size == 0:
        return range(0), indices.astype(np.intp)
    if indices.dtype.kind not in "iu" or indices.min() < -size or indices.max() >= size:
        raise IndexError(f"the index {part!r} is not within a dimension of size {size}")
    indices = indices.astype(np.intp) % size
    first = int(indices.min())
    return range(first, int(indices.max()) + 1), indices - first if indices.ndim else 0


def _describe(leaf: _core.Leaf) -> str:
    if leaf.damage:
        return "unsupported" if leaf.is_unsupported else "damaged"
    if leaf.kind in ("value", "placeholder"):
        return leaf.value_text if leaf.kind == "value" else "Placeholder"
    kind = f"{leaf.dtype}{leaf.shape}" if leaf.kind == "tensor" else _core.printable(leaf.opaque_type)
    return f"{kind}, {_core.format_bytes(leaf.size_bytes)}" + (
        f", {leaf.layout}" if leaf.layout != "replicated" else ""
    )


@dataclass
class _Branch:
    #: Several, for per-rank state.
    leaves: list[tuple[int, _core.Leaf]] = field(default_factory=list)
    children: dict[str, "_Branch"] = field(default_factory=dict)

    def walk(self, path: str = "") -> Iterator[tuple[str, _core.Leaf]]:
        for _, leaf in self.leaves:
            yield path + ("" if leaf.rank is None else f" (rank {leaf.rank})"), leaf
        for key, child in self.children.items():
            yield from child.walk(f"{path}/{key}" if path else key)


class Tree(Mapping[str, Any]):
    """A container of a checkpoint. Index it by a key, an item's number or a whole path: `tree["model/head.weight"]`.

    A leaf is a Tensor, a plain value, PLACEHOLDER or Opaque; per-rank state is a dict of those by rank.
    """

    def __init__(self, source: _core.Source, branch: _Branch, prefix: str, mmap: bool = False) -> None:
        self._source, self._branch, self._prefix, self._mmap = source, branch, prefix, mmap
        checkpoint = source.checkpoint
        self.format, self.location, self.ranks = checkpoint.format, checkpoint.location, checkpoint.ranks

    @property
    def metadata(self) -> dict[str, Any]:
        return self._source.checkpoint.metadata

    @property
    def notes(self) -> list[str]:
        """What was chosen in opening it, such as which step of a run."""
        return self._source.checkpoint.notes

    @property
    def model(self) -> dict[str, Any] | None:
        """What is known of the model that it holds: family, layout, layers, heads and so on, as in `ls --json`."""
        model: dict[str, Any] | None = json.loads(self._source.checkpoint.model_json())
        return model

    def leaves(self) -> dict[str, Any]:
        """Everything below, by its path from here."""
        found = {"": self[""]} if self._branch.leaves else {}
        for key in self._branch.children:
            child = self[key]
            below = child.leaves() if isinstance(child, Tree) else {"": child}
            found.update({f"{key}/{path}" if path else key: leaf for path, leaf in below.items()})
        return found

    def _leaf_at(self, branch: _Branch) -> Any:
        by_rank = {}
        for position, leaf in branch.leaves:
            value = PLACEHOLDER if leaf.kind == "placeholder" else leaf.value
            if leaf.kind in ("tensor", "opaque"):
                tensor = Tensor(self._source, position, leaf, self._mmap)
                value = tensor if leaf.kind == "tensor" else Opaque(leaf.opaque_type, tensor.read().tobytes())
            by_rank[leaf.rank] = value
        return by_rank.get(None, by_rank)

    def __getitem__(self, key: str | int) -> Any:
        branch, path = self._branch, str(key)
        if path == "" and branch.leaves:
            return self._leaf_at(branch)
        if isinstance(key, int) and key < 0 and path not in branch.children:
            path = str(key + len(branch.children))
        for part in (
            [key_text(path)] if path not in branch.children and key_text(path) in branch.children else path.split("/")
        ):
            if part not in branch.children:
                wanted = _core.printable(self._prefix + path)
                raise NotFoundError(f"{self.location} has no '{wanted}'{self._source.checkpoint.suggest(wanted)}")
            branch = branch.children[part]
        return (
            Tree(self._source, branch, f"{self._prefix}{path}/", self._mmap)
            if branch.children
            else self._leaf_at(branch)
        )

    def __iter__(self) -> Iterator[str]:
        return itertools.chain([""] if self._branch.leaves else [], self._branch.children)

    def __len__(self) -> int:
        return len(self._branch.children) + bool(self._branch.leaves)

    def _overview(self) -> tuple[str, list[tuple[str, str]]]:
        leaves = list(self._branch.walk())
        size = _core.format_bytes(sum(leaf.size_bytes for _, leaf in leaves))
        place = f"{self.location} {self._prefix}".strip()
        count = f"{len(leaves):,} {'leaf' if len(leaves) == 1 else 'leaves'}"
        title = _core.printable(f"{place} · {self.format} · {self._source.checkpoint.mesh} · {count} · {size}")
        rows = [(path, _describe(leaf)) for path, leaf in leaves[:MOST_ROWS_SHOWN]]
        if len(leaves) > MOST_ROWS_SHOWN:
            rows = []
            for key, child in itertools.islice(self._branch.children.items(), MOST_ROWS_SHOWN):
                below = [leaf for _, leaf in child.walk()]
                total = f"{len(below):,} leaves, {_core.format_bytes(sum(leaf.size_bytes for leaf in below))}"
                rows.append(
                    (
                        key + "/" * bool(child.children),
                        total if len(below) > 1 or child.children else _describe(below[0]),
                    )
                )
            if more := len(self._branch.children) - len(rows):
                rows.append(("…", f"{more:,} more"))
        return title, [(_core.printable(name), text) for name, text in rows]

    def __repr__(self) -> str:
        title, rows = self._overview()
        width = min(max((len(name) for name, _ in rows), default=0), 60)
        return "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in rows)])

    def _repr_html_(self) -> str:
        title, rows = self._overview()
        cells = ("".join(f'<td style="text-align: left">{html.escape(cell)}</td>' for cell in row) for row in rows)
        body = "".join(f"<tr>{row}</tr>" for row in cells)
        return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b><table>{body}</table></div>'


def open(
    path: StrPath,
    *,
    merge: Option = (),
    fused: Option = (),
    step: bool = False,
    dequantize: str | None = None,
    mmap: bool = False,
) -> Tree:
    """Opens a checkpoint of any format, or the latest finished step of a run, reading only its metadata.

    `merge` joins per-rank files, as on the command line, and `step` opens all the members of a training step.
    `dequantize` gives quantised weights their real values in that dtype, and leaves out their scales.
    With `mmap`, a read maps what lies in a local file as it is, and checks no checksum of that.
    A checkpoint that is one bare tensor has it under "".
    """
    saved = open_source(path, Recipe(merge=merge, fused=fused, step=step))
    source = _core.with_real_values(saved, Recipe(dequantize=dequantize or ())._core)
    warn_all(risk for risk in source.checkpoint.risks if risk not in saved.checkpoint.risks)
    top = _Branch()
    for position, leaf in enumerate(source.checkpoint.leaves):
        branch = top
        for key in leaf.path.split("/"):
            branch = branch.children.setdefault(key, _Branch())
        branch.leaves.append((position, leaf))
    return Tree(source, top, "", mmap)
