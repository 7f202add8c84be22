"""Fits the state of a program that has just started to a saved step, which has more: an optimizer's moments, a log."""

import itertools
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from . import _core
from ._arrays import allocate
from ._flatten import Flat, PerRank, key_text
from ._plans import Recipe
from ._restore import Framework, as_tensor, nest
from .errors import ConflictError


def is_plain(node: object) -> bool:
    """Whether it is made of nothing but plain values, which need no place to be restored into."""
    if type(node) in (list, tuple, set, dict):
        items: Any = node
        return all(map(is_plain, items.values() if isinstance(items, dict) else items))
    return node is None or isinstance(node, int | float | str | bytes)


def is_open_ended(node: object) -> bool:
    """Whether the saved step decides what is in it. A dict with keys says which it wants."""
    return not node if type(node) is dict else (node is None or type(node) in (list, set)) and is_plain(node)


def is_retyped(node: object, leaf: _core.Leaf | None) -> bool:
    """Such as a best score that starts as the integer 0."""
    if leaf is None or leaf.kind != "value" or not isinstance(leaf.value, int | float | None):
        return False
    return isinstance(node, int | float) and type(node) is not type(leaf.value)


def with_new_paths(source: _core.Source, rules: list[tuple[str, str]]) -> _core.Checkpoint:
    """The saved tree, under the paths that `rules` give its leaves."""
    own = itertools.takewhile(lambda rule: rule[0] != "fallback", rules)
    moves = [rule for rule in own if rule[0] in ("root", "rename")]
    return _core.Plan.make(source, Recipe(moves)._core).target if moves else source.checkpoint


class FreshFlat(Flat):
    """A tree in which torch's optimizers, None, empty dicts and lists of plain values have the saved structure."""

    def __init__(self, tree: object, saved: _core.Checkpoint, group: Any) -> None:
        given = Flat(tree, together=True)
        self.saved, self.rank = saved, given.world(group).mine[0]
        #: The leaves that have a value to keep if they are skipped.
        self.given = {slot.path: slot for slot in given.slots}
        #: Of a saved tensor that the tree has no place for, unless it was NumPy's.
        self.framework: Framework = "torch" if "torch" in sys.modules else "numpy"
        if any(hasattr(slot.array, "sharding") for slot in given.slots):
            self.framework = "jax"
        #: The paths that were given the saved structure.
        self.fitted: list[str] = []
        #: For each path, the saved leaves at or below it. Of per-rank state, this rank's if there is one.
        self.below: dict[str, dict[str, _core.Leaf]] = defaultdict(dict)
        #: Set within what has the saved structure already.
        self.is_fitted = False
        for leaf in saved.leaves:
            keys = leaf.path.split("/")
            for depth in range(len(keys) + 1) if leaf.kind in ("tensor", "value") else ():
                leaves = self.below["/".join(keys[:depth])]
                if leaf.rank == self.rank or leaf.path not in leaves:
                    leaves[leaf.path] = leaf
        super().__init__(tree)

    def as_saved(self, path: str, tensor_for: Callable[[_core.Leaf], object]) -> Any:
        """It has the program's own values where there are any, since those stay if they are skipped."""

        def stand_in(leaf: _core.Leaf) -> object:
            own = self.given.get(leaf.path)
            if leaf.kind == "tensor":
                made = tensor_for(leaf)
                if own is None or own.value is not made:
                    self.given.pop(leaf.path, None)
                return made
            if own and own.kind == "value" and type(own.value) is type(leaf.value):
                return own.value
            self.given.pop(leaf.path, None)
            return leaf.value

        self.fitted.append(path)
        tree = nest(self.saved, {at: stand_in(leaf) for at, leaf in self.below[path].items()})
        for _ in path.split("/") if path else ():
            (tree,) = tree.values() if isinstance(tree, dict) else tree
        return tree

    def require_filled(self, plan: _core.Plan) -> None:
        """A leaf that was added here has no value of its own to keep, so it is skipped only with all around it."""
        skipped = {x.path for x in plan.target.leaves if x.kind == "placeholder" and x.rank in (None, self.rank)}
        for top in self.fitted:
            paths = self.below[top].keys()
            if not paths <= skipped and (unfilled := sorted((paths & skipped) - self.given.keys())):
                raise ConflictError(
                    f"'{_core.printable(unfilled[0])}' is skipped, but the given state has nothing to keep in its "
                    f"place; restore it, or skip all of '{_core.printable(top)}'"
                )

    def new_tensor(self, leaf: _core.Leaf, framework: Framework | None = None) -> object:
        shape = tuple(leaf.shape)
        framework = "numpy" if leaf.is_numpy else framework or self.framework
        return as_tensor(allocate(leaf.dtype, shape), leaf.dtype, shape, framework)

    def walk(self, node: Any, path: str | None, per_rank: bool, in_state: bool) -> Callable[[], object]:
        in_state = True  # A leaf that is skipped keeps its value.
        leaves = None if self.is_fitted else self.below.get(path or "")
        if leaves and not is_open_ended(node) and not is_retyped(node, leaves.get(path or "")):
            leaves = None
        # Nothing tells how a sharded tensor is to be cut now, so the plan refuses it.
        if not leaves or any(leaf.rank is None and is_sharded(leaf) for leaf in leaves.values()):
            return super().walk(node, path, per_rank, in_state)
        first, self.is_fitted = len(self.slots), True
        rebuild = super().walk(self.as_saved(path or "", self.new_tensor), path, per_rank, in_state)
        slots, self.is_fitted = self.slots[first:], False
        return lambda: node if all(slot.is_skipped for slot in slots) else rebuild()

    def state_of(self, holder: Any, path: str | None) -> object:
        state = holder.state_dict()
        torch = sys.modules.get("torch")
        top = f"{path}/" if path else ""
        if not (torch and isinstance(holder, torch.optim.Optimizer) and f"{top}param_groups" in self.below):
            return state
        parameters = {
            key_text(number): (parameter, state["state"].get(number, {}))
            for numbers, group in zip(state["param_groups"], holder.param_groups, strict=True)
            for number, parameter in zip(numbers["params"], group["params"], strict=True)
        }

        def tensor_for(leaf: _core.Leaf) -> object:
            number, _, name = leaf.path.removeprefix(f"{top}state/").partition("/")
            parameter, known = parameters.get(number, (None, {}))
            return self.optimizer_tensor(leaf, name, parameter, known.get(name))

        self.is_fitted = True
        return self.as_saved(path or "", tensor_for)

    def walk_stateful(self, holder: Any, path: str | None, per_rank: bool) -> Callable[[], object]:
        load = super().walk_stateful(holder, path, per_rank)
        self.is_fitted = False
        return load

    def optimizer_tensor(self, leaf: _core.Leaf, name: str, parameter: Any, known: Any) -> object:
        """State with its parameter's shape is sharded and placed as that is. load_state_dict moves the rest."""
        torch = sys.modules["torch"]
        shape = tuple(leaf.shape)
        if isinstance(known, torch.Tensor) and known.shape == shape:
            return known
        if hasattr(parameter, "device_mesh") and name != "step":
            if parameter.shape == shape:
                return torch.empty_like(parameter, dtype=getattr(torch, leaf.dtype))
            if shape:
                raise ConflictError(
                    f"'{_core.printable(leaf.path)}' has another shape than its sharded parameter, so its shards are "
                    "not known; create the optimizer's state first, by a step with zero gradients"
                )
        if getattr(parameter, "is_cuda", False) and parameter.shape == shape and name != "step" and not leaf.is_numpy:
            return torch.empty(shape, dtype=getattr(torch, leaf.dtype), device=parameter.device)
        return self.new_tensor(leaf, "torch")


def is_sharded(leaf: _core.Leaf) -> bool:
    return leaf.kind == "tensor" and leaf.layout != "replicated"


def updated(old: Any, new: Any) -> Any:
    """`new`, but in the dicts, lists and sets of `old`, which the program may hold under other names too."""
    if new is old:
        return old
    if isinstance(old, PerRank) and isinstance(new, PerRank):
        old.value = updated(old.value, new.value)
    elif isinstance(old, dict) and isinstance(new, dict):
        old.update({key: updated(old.get(key), child) for key, child in new.items()})
        for key in old.keys() - new.keys():
            del old[key]
    elif isinstance(old, list) and isinstance(new, list):
        old[:] = [updated(old[i] if i < len(old) else None, child) for i, child in enumerate(new)]
    elif isinstance(old, set) and isinstance(new, set):
        old.clear()
        old.update(new)
    elif type(old) is tuple and type(new) is tuple and len(old) == len(new):
        return tuple(map(updated, old, new))
    else:
        return new
    return old
