"""Restores a checkpoint into a program's tree, or into a new one."""

import functools
import os
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from . import _core
from ._arrays import Array, Box, Bytes, Destination, NumpyArray, Rule, allocate, as_numpy, numpy_dtype
from ._flatten import PLACEHOLDER, Flat, Slot, naming
from ._layouts import Assembly, describe
from ._plans import Option, Progress, Recipe, StrPath, recipe_of, warn_all
from ._ring import Request, load
from ._save import real_place, wait_for_saves
from ._world import FirstChoice, Team, World, jax_team, job_team, torch_distributed
from .errors import ConflictError, UsageError

Framework = Literal["numpy", "torch", "jax"]

#: Options that say how files are written, and those that the wanted tree's own layout replaces.
FILE_OPTIONS = {"to", "max-shard-size", "tied"}
LAYOUT_OPTIONS = {"ranks", "mesh", "shard", "preset", "place", "cut", "like"}


@dataclass(frozen=True)
class Opaque:
    """What a checkpoint holds that is neither a tensor nor plain data, such as a pickled object. It is never run."""

    type: str
    data: bytes = field(repr=False)


def as_tensor(memory: Bytes, dtype: str, shape: tuple[int, ...], framework: Framework) -> Any:
    if framework == "torch":
        from ._torch_arrays import as_torch

        return as_torch(memory, dtype, shape)
    array = as_numpy(memory, dtype, shape)
    if framework == "jax":
        import jax

        from ._jax_arrays import fits_jax

        return jax.device_put(array) if fits_jax(dtype) else array
    return array


def nest(checkpoint: _core.Checkpoint, leaves: dict[str, Any]) -> Any:
    """The saved containers around `leaves`, which are by path."""
    if checkpoint.root is None:
        return leaves.get("")
    # None is the key of a node's own leaf: in TensorFlow, a path can be a tensor and a parent at once.
    top: dict[str | None, Any] = {}
    for path, leaf in leaves.items():
        branch = top
        for key in path.split("/"):
            branch = branch.setdefault(key, {})
        branch[None] = leaf

    def build(branch: dict[str | None, Any], prefix: str, node: _core.Node | None) -> Any:
        if list(branch) == [None]:
            return branch[None]
        kind = node.container if node else "dict"
        children: dict[Any, Any] = {}
        for key, child in branch.items():
            if key is None:
                children[""] = child
            else:
                info = checkpoint.node(prefix + key)
                name = info.key if info and info.has_key else _core.unescape_key(key)
                children[name] = build(child, f"{prefix}{key}/", info)
        if kind in ("list", "tuple", "set") and set(children) == set(map(str, range(len(children)))):
            return {"list": list, "tuple": tuple, "set": set}[kind](children[str(i)] for i in range(len(children)))
        return OrderedDict(children) if kind == "ordered_dict" else children

    return build(top, "", checkpoint.root)


def new_destination(leaf: _core.Leaf, framework: Framework, device: Any) -> Destination:
    shape = tuple(leaf.shape)
    if device is not None and leaf.kind == "tensor":
        from ._torch_arrays import new_on

        return new_on(device, leaf.dtype, shape)
    memory = allocate(leaf.dtype, shape)
    if leaf.kind == "opaque":
        return Destination({Box.whole(shape): memory}, lambda: Opaque(leaf.opaque_type, memory.tobytes()))
    return Destination({Box.whole(shape): memory}, lambda: as_tensor(memory, leaf.dtype, shape, framework))


def restore_whole(plan: _core.Plan, framework: Framework, device: Any, mmap: bool, work: _core.Work) -> Any:
    leaves: dict[str, Any] = {}
    requests: list[Request] = []
    saved = plan.target.leaves
    finishes: dict[int, Callable[[], object]] = {}
    for position, (leaf, mapped) in enumerate(zip(saved, plan.map() if mmap else [None] * len(saved), strict=True)):
        if mapped is not None:
            finishes[position] = functools.partial(as_tensor, mapped, leaf.dtype, tuple(leaf.shape), framework)
        elif leaf.kind in ("tensor", "opaque") and leaf.tied_to is None:
            with naming(leaf.path):
                memory, finishes[position] = new_destination(leaf, framework, device)
            requests += [(position, *box, target) for box, target in memory.items()]
    warn_all(load(plan.load, requests, work), stacklevel=4)
    requests.clear()
    for position, leaf in enumerate(saved):
        value = PLACEHOLDER if leaf.kind == "placeholder" else leaf.value
        if position in finishes:
            with naming(leaf.path):
                value = finishes.pop(position)()
        elif leaf.kind == "tensor" and leaf.tied_to is not None:
            value = leaves[leaf.tied_to] if leaf.rank is None else leaves[leaf.tied_to][leaf.rank]
        if leaf.rank is None:
            leaves[leaf.path] = value
        else:
            leaves.setdefault(leaf.path, {})[leaf.rank] = value
    return nest(plan.target, leaves)


def want_numbers_as_saved(flat: Flat, saved: _core.Checkpoint) -> set[str]:
    """Orbax saves a number as a tensor with no dimension. Gives the paths that are now wanted so."""
    scalars = {leaf.path: leaf.dtype for leaf in saved.leaves if leaf.kind == "tensor" and not leaf.shape}
    numbers = [
        slot
        for slot in flat.slots
        if isinstance(slot.value, int | float) and slot.kind == "value" and slot.path in scalars
    ]
    for slot in numbers:
        slot.kind, slot.array = "tensor", NumpyArray(np.zeros((), numpy_dtype(scalars[slot.path])))
    return {slot.path for slot in numbers}


def wanted_source(flat: Flat, world: World) -> _core.Source:
    """A process reads by its own boxes, so it need not know the others'."""
    description = describe(flat, world, {})
    for path, spec in description.specs.items():
        description.specs[path] = replace(spec, per_rank=False, rule=spec.rule or Rule(), tied_to=None)
    return Assembly([description], world, "the given tree").build({})


def report_state_under_empties(flat: Flat, plan: _core.Plan, strict: bool) -> None:
    """A new optimizer has an empty state, and must not look as if it had been restored."""
    empties = tuple(
        f"{slot.path.replace('/', '.')}." if flat.root else "" for slot in flat.slots if slot.kind == "empty"
    )
    unused = (entry.path for entry in (plan.entries if empties else []) if entry.verdict == "unused")
    if dropped := [path for path in unused if path.replace("/", ".").startswith(empties)]:
        more = f" (with {len(dropped) - 1:,} more)" if len(dropped) > 1 else ""
        sentence = (
            f"'{_core.printable(dropped[0])}'{more} is saved but cannot be restored, since the given tree has an empty "
            "container above it; create that state first, restore it without `like`, or put PLACEHOLDER there"
        )
        if strict:
            raise ConflictError(sentence)
        warn_all([sentence], stacklevel=5)


def restore_into(
    flat: Flat, plan: _core.Plan, world: World, numbers: set[str], work: _core.Work, team: Team | None = None
) -> Any:
    rank = world.mine[0]
    own = {leaf.path: (i, leaf) for i, leaf in enumerate(plan.target.leaves) if leaf.rank in (None, rank)}
    # Of tensors that are one memory, the last is read, as load_state_dict would leave it.
    requests: dict[object, list[Request]] = {}
    finishes: dict[object, Callable[[], object]] = {}
    loading: list[tuple[Slot, Array]] = []
    for slot in flat.slots:
        if slot.path not in own:
            raise ConflictError(f"'{_core.printable(slot.path)}' is per-rank state that rank {rank} did not save")
        position, leaf = own[slot.path]
        slot.is_skipped = leaf.kind == "placeholder"
        if slot.is_skipped or slot.kind == "empty":
            continue
        if not slot.array:
            slot.value = leaf.value
            continue
        with naming(slot.path):
            if (leaf.dtype, tuple(leaf.shape)) != (slot.array.dtype, slot.array.shape):
                raise ConflictError(f"the recipe makes it {leaf.dtype}{leaf.shape}, which the given tensor is not")
            memory, finish = slot.array.destination()
        key = slot.array.identity or slot.path
        requests[key] = [(position, *box, data) for box, data in memory.items() if data.size]
        finishes[key] = finish
        loading.append((slot, slot.array))
    overflows = load(
        functools.partial(plan.load, team=team), [request for some in requests.values() for request in some], work
    )
    requests.clear()
    results: dict[object, Any] = {key: finishes.pop(key)() for key in list(finishes)}
    for slot, array in loading:
        result = results[array.identity or slot.path]
        if slot.path in numbers:
            slot.value = result.item()
        elif array.identity is None:
            slot.value = result
    tree = flat.rebuild()
    warn_all(overflows, stacklevel=4)
    return tree


def plan_into(
    flat: Flat, source: _core.Source, recipe: _core.Recipe, strict: bool, group: Any
) -> tuple[_core.Plan, World, set[str]]:
    """What restore_into needs. Conflicts are raised here, before anything is touched."""
    if group is None and torch_distributed() and any(leaf.rank is not None for leaf in source.checkpoint.leaves):
        group = torch_distributed().group.WORLD
    world = flat.world(group)
    numbers = want_numbers_as_saved(flat, source.checkpoint)
    plan = _core.Plan.make(source, recipe, wanted_source(flat, world))
    plan.require_sound()
    report_state_under_empties(flat, plan, strict)
    warn_all(plan.risks, stacklevel=4)
    return plan, world, numbers


def open_agreed(path: StrPath, recipe: _core.Recipe, flat: Flat | None) -> _core.Source:
    """Of a run, every process opens the same step, even if another appears between their calls."""
    wait_for_saves(path)
    source = _core.open_source(path, recipe)
    own = agreed = os.path.relpath(source.checkpoint.location, path)
    # A repository's location has its commit, and a signed address has lost its query, so neither lies under `path`.
    if own == "." or not (not own.startswith("..") if _core.is_address(path) else os.path.isdir(path)):
        return source
    if torch_distributed():
        opening = [rule for rule in recipe.options() if rule[0] in ("step", "merge")]
        agreed = FirstChoice.of((real_place(path), opening), own)
    elif flat and flat.spans() == "jax":
        wait_for_saves()
        agreed = jax_team().first(lambda: own)
    if agreed == own:
        return source
    step = os.path.join(path, agreed)
    warn_all([_core.printable(f"restoring {step}, as another process does, and not {own}")], stacklevel=4)
    return _core.open_source(step, recipe)


def restore(
    path: StrPath,
    *,
    like: Any = None,
    recipe: Recipe | StrPath | None = None,
    framework: Framework | None = None,
    device: Any = None,
    mmap: bool = False,
    strict: bool = True,
    group: Any = None,
    together: bool = False,
    progress: Progress | None = None,
    **options: Option,
) -> Any:
    """Reads a checkpoint of any format, checking its checksums. `options` are a Recipe's, such as `skip` and `rename`.

    Without `like`, it gives the saved tree, with whole tensors of `framework`. With `like`, it gives that tree: NumPy
    arrays and torch tensors are filled in place, JAX arrays and meta tensors are made anew, and only this process's
    shards are read. PLACEHOLDER in it skips a leaf or a subtree. Unless `strict` is off, any other saved leaf that it
    lacks is an error. All conflicts are found before the first tensor is touched; damage can be found after.

    `framework` is NumPy unless a torch `device` is given, on which new tensors are then made. `mmap` maps the tensors
    that lie in a local file as they are, and checks no checksum of those; it goes with neither `like` nor `device`.

    With `like`, `together` promises that every process of `group`, or of the job, makes this call. They then share the
    checksums of what each reads only a part of, and all raise the damage that one finds.
    """
    if framework not in (None, "numpy", "torch", "jax"):
        raise UsageError(f"the framework must be 'numpy', 'torch' or 'jax', not {framework!r}")
    if device is not None and framework not in (None, "torch"):
        raise UsageError(f"`device` is for torch tensors, and does not go with framework={framework!r}")
    if mmap and (like is not None or device is not None):
        raise UsageError("mmap=True makes new tensors on the CPU, so it goes with neither `like` nor `device`")
    if together and like is None:
        raise UsageError("together=True shares the checks of shards, so it needs `like`")
    dropped = FILE_OPTIONS if like is None else FILE_OPTIONS | LAYOUT_OPTIONS
    given = recipe_of(recipe, options).rules
    rules = [rule for rule in given if rule[0] not in dropped]
    whole = Recipe(rules, strict=strict and like is not None, step=("to", "same") in given)._core
    flat = None if like is None else Flat(like)
    source = open_agreed(path, whole, flat)
    work = _core.Work(progress=progress)
    if flat is None:
        plan = _core.Plan.make(source, whole)
        plan.require_sound()
        warn_all(plan.risks)
        return restore_whole(plan, framework or "numpy", device, mmap, work)

    for slot in flat.slots:
        if slot.array and device is not None:
            slot.array.make_on(device)
    team = job_team(group) if together else None
    if team:
        wait_for_saves()  # They talk over the same group.
    return restore_into(flat, *plan_into(flat, source, whole, strict, group), work, team)
