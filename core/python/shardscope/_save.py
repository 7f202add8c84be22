"""Saves a program's tree, alone or together with other processes."""

import contextlib
import copy
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from . import _core
from ._arrays import Box, Bytes
from ._devices import Resident
from ._flatten import Flat, naming
from ._layouts import Assembly, Contents, Description, agree, describe
from ._plans import Option, Progress, Recipe, StrPath, recipe_of, warn_all
from ._ring import Fetched, fetched
from ._staging import Staging
from ._world import FirstChoice, Team, World, jax_team, torch_distributed, torch_team
from .errors import ConflictError

#: The save that is running in the background, if any. Only one does, so that the processes stay in step.
_running: dict[Future[None], str] = {}
os.register_at_fork(after_in_child=_running.clear)


def real_place(path: StrPath) -> str:
    return os.fspath(path).rstrip("/") if _core.is_address(path) else os.path.realpath(path)


def wait_for_saves(within: StrPath | None = None) -> None:
    """Waits for the save in the background; if `within` is given, only for one that writes there."""
    folder = "" if within is None else os.path.join(real_place(within), "")
    wait([future for future, path in list(_running.items()) if os.path.join(path, "").startswith(folder)])


def in_background(write: Callable[[], None], path: StrPath) -> Future[None]:
    thread = ThreadPoolExecutor(1, "shardscope-save")
    future = thread.submit(write)
    thread.shutdown(wait=False)
    _running[future] = real_place(path)
    return future


def contents_of(flat: Flat, copying: bool) -> tuple[Contents, Staging]:
    """With `copying`, nothing of it changes with the tree, whose values are replaced by copies too."""
    shared: dict[object, Mapping[Box, Bytes | Resident]] = {}
    keys: dict[str, object] = {}
    for slot in flat.slots:
        if array := slot.array:
            key = keys[slot.path] = array.identity or slot.path
            with naming(slot.path):
                shared[key] = shared.get(key) or array.contents(copying)
        elif slot.kind == "value" and copying:
            with contextlib.suppress(TypeError):
                slot.value = copy.copy(slot.value)
    residents = [held for boxes in shared.values() for held in boxes.values() if isinstance(held, Resident)]
    staging = Staging(residents if copying else [])
    ways: Sequence[Bytes | Fetched] = staging.copies if copying else fetched(residents)
    reached = dict(zip(residents, ways, strict=True))
    contents: Contents = {
        path: {box: reached[held] if isinstance(held, Resident) else held for box, held in shared[key].items()}
        for path, key in keys.items()
    }
    return contents, staging


def prepare(
    tree: object,
    path: StrPath,
    recipe: Recipe,
    group: Any,
    overwrite: bool,
    verify: bool,
    *,
    copying: bool,
    together: bool = False,
    metadata: dict[str, str] | None = None,
) -> Callable[[Progress | None], None]:
    """Takes all that is needed from the tree, and gives the rest of the work."""
    wait_for_saves()
    _running.clear()
    destination = _core.absolute_destination(path)
    flat = Flat(tree, keep_going=True, together=together)
    if group is not None or flat.spans() == "torch":
        team = torch_team(group or torch_distributed().group.WORLD)
    else:
        team = jax_team() if flat.spans() else Team()

    world = World()
    contents: Contents = {}
    own: Description | Exception
    try:
        flat.raise_failure()
        world = flat.world(group)
        contents, staging = contents_of(flat, copying)
        own = describe(flat, world, contents if team.size > 1 else {})
    except Exception as failure:
        own = failure
    assembly = Assembly(agree(team, own), world, "<memory>")
    if team.size > 1:
        FirstChoice.joint_saves += 1
    for name, text in (metadata or {}).items():
        assembly.builder.metadata(name, text)
    source = assembly.build(contents)
    plan = _core.Plan.make(source, recipe._core, None, destination)
    plan.require_sound()
    if team.size > 1 and plan.target.ranks != len(world.owners):
        raise ConflictError("several processes save on their own mesh, as hdf5 or dcp; reshard or convert afterwards")
    if team.member == 0:
        warn_all(plan.risks)

    def write(progress: Progress | None) -> None:
        others = team if team.size > 1 else None
        try:
            result = plan.run(destination, overwrite, verify, _core.Work(progress=progress), others, world.owners)
        finally:
            staging.release()
        warn_all(result.risks)

    return write


def save(
    tree: object,
    path: StrPath,
    *,
    recipe: Recipe | StrPath | None = None,
    overwrite: bool = False,
    verify: bool = False,
    group: Any = None,
    progress: Progress | None = None,
    **options: Option,
) -> None:
    """Saves nested dicts and lists of tensors and plain values. It appears only once it is whole and synced.

    If the tree has DTensors, PerRank state or JAX arrays on several processes, or if a torch.distributed `group` is
    given, every process must call this, and each writes its own shards. `options` are a Recipe's, such as `to`.
    """
    prepare(tree, path, recipe_of(recipe, options), group, overwrite, verify, copying=False)(progress)


def save_async(
    tree: object,
    path: StrPath,
    *,
    recipe: Recipe | StrPath | None = None,
    overwrite: bool = False,
    verify: bool = False,
    group: Any = None,
    **options: Option,
) -> Future[None]:
    """As save, but returns once the data is copied. The next save, and the end of the program, wait for it."""
    write = prepare(tree, path, recipe_of(recipe, options), group, overwrite, verify, copying=True)

    def write_or_warn() -> None:
        try:
            write(None)
        except Exception as failure:
            # Nobody may ever ask the future.
            warnings.warn(f"{os.fspath(path)} was not saved: {failure}", RuntimeWarning, stacklevel=1)
            raise

    return in_background(write_or_warn, path)
