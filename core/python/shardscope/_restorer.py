"""Restore on create: saved values wait for variables that do not exist yet."""

import functools
import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _core
from ._arrays import Array, Box, Bytes, allocate
from ._devices import Resident
from ._flatten import array_of, naming
from ._plans import Option, Recipe, StrPath, open_source
from ._ring import Request, load, upload
from .errors import ConflictError, UsageError

T = TypeVar("T")


def _array(name: str, tensor: object) -> Array:
    with naming(name):
        array = array_of(tensor)
        if array is None:
            raise UsageError(f"a variable must be an array or a tensor, not {type(tensor).__name__}; use take()")
        return array


@dataclass
class _Variable:
    tensor: Any
    dtype: str
    shape: tuple[int, ...]
    boxes: list[Box]
    #: What the library fills: the tensor's own memory if it can be, and else a copy's. On a device, a byte that
    #: only stands for it.
    memory: Bytes
    identity: Hashable
    is_resident: bool

    def require_same_type(self, name: str) -> None:
        now = _array(name, self.tensor)
        if (now.dtype, now.shape) != (self.dtype, self.shape):
            raise ConflictError(
                f"'{_core.printable(name)}' was created as {self.dtype}{list(self.shape)} and is now "
                f"{now.dtype}{list(now.shape)}; create it again, or forget it"
            )

    def assign(self, name: str) -> None:
        """Asks the tensor for its memory anew, since it may have moved."""
        if self.is_resident:
            return
        targets, finish = _array(name, self.tensor).destination()
        start = 0
        for box in self.boxes:
            target = targets[box]
            part = self.memory[start : start + target.size]
            if isinstance(target, Resident):
                upload(part, target)
            elif target.ctypes.data != part.ctypes.data:
                target[...] = part
            start += target.size
        self.tensor = finish()


def _deliver(variables: dict[str, _Variable], source: _core.Source, leaves: Sequence[tuple[str, int]]) -> None:
    """Streams the values of variables that were created on a device to wherever their tensors are now."""
    requests: list[Request] = []
    finishes: list[tuple[_Variable, Callable[[], object]]] = []
    filled: set[Hashable] = set()
    for name, position in leaves:
        array = _array(name, variables[name].tensor)
        if array.identity is None or array.identity not in filled:
            filled.add(array.identity)
            targets, finish = array.destination()
            requests += [(position, *box, target) for box, target in targets.items()]
            finishes.append((variables[name], finish))
    load(source.load, requests, _core.Work())
    for variable, finish in finishes:
        variable.tensor = finish()


class Restoration:
    """What has become of one checkpoint of a Restorer, as of each look."""

    def __init__(self, restorer: "Restorer", position: int) -> None:
        self._restorer, self._position = restorer, position

    @property
    def _status(self) -> _core.RestoreStatus:
        return self._restorer._core.status(self._position)

    @property
    def restored(self) -> list[str]:
        return self._status.restored

    @property
    def pending(self) -> list[str]:
        return self._status.pending

    @property
    def shadowed(self) -> list[str]:
        """The saved paths whose variables took a newer checkpoint's value."""
        return self._status.shadowed

    @property
    def unmatched(self) -> list[str]:
        """The variables that have no value from any checkpoint."""
        return self._status.unmatched

    def require_existing_matched(self) -> None:
        self._status.require_existing_matched()

    def require_nontrivial(self) -> None:
        self._status.require_nontrivial()

    def require_consumed(self) -> None:
        self._status.require_consumed()

    def expect_partial(self) -> "Restoration":
        """Silences the warning about values that are still pending when the Restorer goes."""
        self._restorer._core.expect_partial(self._position)
        return self

    def __repr__(self) -> str:
        status = self._status
        return (
            f"<Restoration: {len(status.restored)} restored, {len(status.pending)} pending, "
            f"{len(status.shadowed)} shadowed, {len(status.unmatched)} variables unmatched>"
        )


class Restorer:
    """A stack of checkpoints whose values go to the variables that exist, and wait for those that do not yet.

    A variable's name is a saved path, unless a checkpoint is given a mapping. The newest checkpoint that has it wins.
    """

    def __init__(self) -> None:
        self._core = _core.Restorer()
        self._variables: dict[str, _Variable] = {}
        self._by_identity: dict[Hashable, _Variable] = {}
        # The library holds these weakly, since the garbage collector cannot see a cycle through it.
        self._mappings: list[Callable[[str], str]] = []

    def restore(
        self,
        path: StrPath,
        *,
        key_of: Callable[[str], str] | None = None,
        share_keys: bool = False,
        rank: int = 0,
        merge: Option = (),
    ) -> Restoration:
        """Puts a checkpoint on top. `key_of` takes a name to its saved path, and `rank` chooses per-rank state."""
        for name, variable in self._variables.items():
            variable.require_same_type(name)
        weak = None
        if key_of is not None:
            self._mappings.append(lambda name: key_of(name))  # noqa: PLW0108 - not every callable has weak references
            weak = weakref.proxy(self._mappings[-1])
        deliver = functools.partial(_deliver, self._variables)
        position = self._core.restore(open_source(path, Recipe(merge=merge)), weak, share_keys, rank, deliver)
        for name, variable in self._variables.items():
            if self._core.source_of(name) == position:
                variable.assign(name)
        return Restoration(self, position)

    def create(self, name: str, tensor: T, initialize: Callable[[T], object] | None = None) -> T:
        """Registers a variable, and fills it or else calls `initialize` on it. A DTensor reads only its own shard.

        It gives the tensor. A JAX array or a meta tensor cannot be filled, so it gives a new one, as `self[name]` does.
        """
        array = _array(name, tensor)
        known = self._variables.get(name)
        if known and known.tensor is tensor and known.identity == array.identity:
            return tensor
        twin = self._by_identity.get(array.identity)
        if twin and (twin.tensor is not tensor and _array(name, twin.tensor).identity != array.identity):
            twin = None
        if twin:
            boxes, memory, is_resident = twin.boxes, twin.memory, twin.is_resident
        else:
            targets = array.destination().memory
            boxes = list(targets)
            elements = sum(math.prod(box.shape) for box in boxes)
            target = targets[boxes[0]] if len(boxes) == 1 else allocate(array.dtype, (elements,))
            is_resident = isinstance(target, Resident)
            memory = _core.allocate(1) if isinstance(target, Resident) else target
        variable = _Variable(tensor, array.dtype, array.shape, boxes, memory, array.identity, is_resident)
        deliver = functools.partial(_deliver, {name: variable}) if is_resident else None
        is_saved = self._core.pending_type(name) is not None
        self._core.create(name, array.dtype, array.shape, memory, [(box.offset, box.shape) for box in boxes], deliver)
        self._drop(name)
        self._variables[name] = variable
        if array.identity is not None:
            self._by_identity[array.identity] = variable
        if is_saved:
            variable.assign(name)
        elif initialize and not twin:
            initialize(tensor)
        result: T = variable.tensor
        return result

    def attach(
        self, module: Any, prefix: str = "", *, device: Any = "cpu", initialize: Callable[[Any], object] | None = None
    ) -> None:
        """Creates the state of a torch module, each named `prefix` and its key in state_dict.

        Lazy parameters are restored at their module's first call. Meta tensors are made on `device` now, and a
        submodule with one that has no saved value is given to `initialize` first.
        """
        from ._torch_modules import attach

        attach(self, module, prefix, device, initialize)

    def take(self, name: str, default: Any = None) -> Any:
        """A saved plain value, such as a step count, or `default`."""
        return self._core.take_value(name, default)

    def pending(self, name: str) -> tuple[str, tuple[int, ...]] | None:
        """The dtype and shape of the tensor that a variable of this name would get."""
        found = self._core.pending_type(name)
        return found and (found[0], tuple(found[1]))

    def forget(self, name: str) -> None:
        """Lets go of a variable. What it used stays used."""
        self._core.forget(name)
        self._drop(name)

    def _drop(self, name: str) -> None:
        variable = self._variables.pop(name, None)
        if variable and self._by_identity.get(variable.identity) is variable:
            del self._by_identity[variable.identity]

    def __getitem__(self, name: str) -> Any:
        return self._variables[name].tensor
