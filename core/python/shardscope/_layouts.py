"""Describes a tree's leaves to the library, and agrees on them with the other processes."""

import hashlib
import pickle
import warnings
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from . import _core
from ._arrays import Array, Box, Bytes, NumpyArray, Rule
from ._flatten import Flat, naming
from ._ring import Fetched
from ._world import Team, World
from .errors import ConflictError, Error, UsageError

#: Copies of a tensor up to this size are compared between processes: generator states and counters are that small.
COMPARED_BYTES = 1 << 16
#: Of a larger one, about this many bytes from all over it, which tells one process's shard from another's.
SAMPLED_BYTES = 1 << 12

#: By path, the boxes that this process holds.
Contents = dict[str, dict[Box, Bytes | Fetched]]


@dataclass(frozen=True)
class Spec:
    """One process's view of a leaf."""

    kind: str
    per_rank: bool
    #: A value, an empty container's kind, or the digest of a tensor that is held whole.
    content: Any = None
    dtype: str = ""
    shape: tuple[int, ...] = ()
    #: None if no rule gives the boxes that the process holds.
    rule: Rule | None = Rule()
    tied_to: str | None = None
    is_numpy: bool = False
    key_impl: str = ""


@dataclass
class Description:
    mesh: list[tuple[str, int]]
    root: str | None
    containers: dict[str, str]
    keys: dict[str, object]
    specs: dict[str, Spec] = field(default_factory=dict)
    boxes: dict[str, dict[int, Box]] = field(default_factory=dict)

    def digest(self) -> bytes:
        """Equal on all processes only if each knows the whole tree; empty if its boxes have to be told."""
        if any(spec.rule is None for spec in self.specs.values()):
            return b""
        return hashlib.sha256(pickle.dumps((self.mesh, self.root, self.containers, self.keys, self.specs))).digest()


def rule_of(array: Array, boxes: dict[int, Box], world: World, builder: _core.Builder) -> Rule | None:
    rule = array.rule()
    for rank in world.mine:
        ruled = builder.box_by_rule(rule.axes, rule.cut, array.shape, rank)
        held = boxes.get(rank)
        if ruled is None or held is None:
            return None
        if Box(tuple(ruled[0]), tuple(ruled[1])) != held and not (0 in ruled[1] and 0 in held.shape):
            return None
    return rule


def digest_of(held: Bytes | Fetched) -> bytes:
    size = held.resident.size if isinstance(held, Fetched) else held.size
    # An odd stride meets every byte of an element in turn.
    stride = 1 if size <= COMPARED_BYTES else size // SAMPLED_BYTES | 1
    sample = held.resident.sample(stride) if isinstance(held, Fetched) else held[::stride].tobytes()
    return hashlib.sha256(sample).digest()


def describe(flat: Flat, world: World, contents: Contents) -> Description:
    """Of the tensors in `contents` it takes digests, for other processes to compare."""
    description = Description(world.mesh, flat.root, flat.containers, flat.keys)
    builder = _core.Builder(world.mesh, "")
    first_with: dict[Hashable, str] = {}
    for slot in flat.slots:
        if slot.path in description.specs:
            raise UsageError(f"two keys give the path '{_core.printable(slot.path)}'; rename one of them")
        spec = Spec(slot.kind, slot.per_rank, slot.container if slot.kind == "empty" else None)
        if slot.kind == "value":
            builder.value(slot.path, slot.value, None)  # Refuses what cannot be saved.
            spec = replace(spec, content=slot.value)
        elif array := slot.array:
            boxes = description.boxes[slot.path] = array.boxes(world)
            rule = rule_of(array, boxes, world, builder)
            if slot.per_rank and (rule is None or any(rule.axes)):
                raise UsageError(f"'{_core.printable(slot.path)}' is sharded, so it cannot be PerRank too")
            whole = contents.get(slot.path, {}).get(Box.whole(array.shape)) if not any(array.rule().axes) else None
            digest = None if whole is None else digest_of(whole)
            is_tieable = array.identity is not None and not slot.per_rank
            first = first_with.setdefault(array.identity, slot.path) if is_tieable else slot.path
            tied_to = first if first != slot.path else None
            is_numpy = isinstance(array, NumpyArray)
            spec = Spec(
                "tensor", slot.per_rank, digest, array.dtype, array.shape, rule, tied_to, is_numpy, array.key_impl
            )
        description.specs[slot.path] = spec
    return description


def agree(team: Team, own: Description | Exception) -> list[Description]:
    """Every member's description, or just one if they are all the same. A failure of any is raised by all."""
    digests = team.exchange(own.digest() if isinstance(own, Description) else b"")
    if isinstance(own, Description) and digests[0] and len(set(digests)) == 1:
        return [own]
    told = own if isinstance(own, Description) else (type(own) if isinstance(own, Error) else Error, str(own))
    views = [pickle.loads(message) for message in team.exchange(pickle.dumps(told))]
    if isinstance(own, Exception):
        raise own
    for member, view in enumerate(views):
        if not isinstance(view, Description):
            raise view[0](f"process {member}: {view[1]}")
    return views


class Assembly:
    """Makes one checkpoint of the members' descriptions, the same on each of them."""

    def __init__(self, views: list[Description], world: World, location: str) -> None:
        self.views = views
        self.first_ranks = {owner: rank for rank, owner in reversed(list(enumerate(world.owners)))}
        self.same_mesh = all(view.mesh == views[0].mesh for view in views)
        self.builder = _core.Builder(views[0].mesh if self.same_mesh else [("ranks", len(world.owners))], location)
        self.member = world.member
        self.unequal: list[str] = []

    def build(self, contents: Contents) -> _core.Source:
        self.builder.root(self.views[0].root)
        holders: dict[str, dict[int, Spec]] = defaultdict(dict)
        for member, view in enumerate(self.views):
            for path, kind in view.containers.items():
                self.builder.container(path, kind)
            for path, key in view.keys.items():
                self.builder.key(path, key)
            for path, spec in view.specs.items():
                holders[path][member] = spec
        for path, specs in holders.items():
            parts = [
                (*box, held.source if isinstance(held, Fetched) else held)
                for box, held in contents.get(path, {}).items()
            ]
            if not all(spec.per_rank for spec in specs.values()):
                self.add_shared(path, specs, parts)
                continue
            for member, spec in (
                specs if len(self.views) > 1 else dict.fromkeys(sorted(self.first_ranks), specs[0])
            ).items():
                self.add(path, spec, self.first_ranks[member], [], parts if member == self.member else [])
        if self.unequal and self.member == 0:
            more = f" (and {len(self.unequal) - 1} more)" if len(self.unequal) > 1 else ""
            warnings.warn(
                f"'{_core.printable(self.unequal[0])}'{more} differs between processes, and only the first one's is "
                "saved; wrap it in PerRank to save each",
                stacklevel=2,
            )
        return self.builder.build()

    def add_shared(self, path: str, specs: dict[int, Spec], parts: list[Any]) -> None:
        first = next(iter(specs.values()))
        for member, spec in specs.items():
            if (spec.kind, spec.per_rank, spec.dtype, spec.shape) != (
                first.kind,
                first.per_rank,
                first.dtype,
                first.shape,
            ):
                with naming(path):
                    raise ConflictError(f"process {member} has another kind, dtype or shape; wrap it in PerRank on all")
        if len({pickle.dumps(spec.content) for spec in specs.values() if first.kind == "value" or spec.content}) > 1:
            self.unequal.append(path)
        if any(spec.tied_to != first.tied_to for spec in specs.values()):
            first = replace(first, tied_to=None)
        rules = {spec.rule for spec in specs.values()}
        by_rule = self.same_mesh and len(specs) == len(self.views) and len(rules) == 1 and first.rule is not None
        listed = (
            [] if by_rule else [(rank, *box) for i in specs for rank, box in self.views[i].boxes.get(path, {}).items()]
        )
        self.add(path, first if by_rule else replace(first, rule=Rule()), None, sorted(listed), parts)

    def add(self, path: str, spec: Spec, rank: int | None, listed: list[Any], parts: list[Any]) -> None:
        if spec.kind == "tensor":
            axes, cut = spec.rule or Rule()
            self.builder.tensor(
                path, spec.dtype, spec.shape, axes, cut, listed, rank, spec.tied_to, spec.is_numpy, spec.key_impl, parts
            )
        elif spec.kind == "value":
            self.builder.value(path, spec.content, rank)
        elif spec.kind == "empty":
            self.builder.empty(path, spec.content, rank)
        else:
            self.builder.placeholder(path, rank)
