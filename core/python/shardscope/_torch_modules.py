"""Gives a Restorer the state of a torch module, which may be lazy or on the meta device."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from . import _core
from ._flatten import key_text
from .errors import ConflictError

if TYPE_CHECKING:
    from ._restorer import Restorer

Initializer = Callable[[Any], object]


class Place(NamedTuple):
    module: Any
    attribute: str
    name: str
    is_saved: bool

    @property
    def tensor(self) -> Any:
        return getattr(self.module, self.attribute)


def places_in(top: Any, prefix: str) -> Iterator[Place]:
    keys = set(top.state_dict(keep_vars=True))
    for path, module in top.named_modules(remove_duplicate=False):
        for attribute, tensor in (*module._parameters.items(), *module._buffers.items()):
            key = f"{path}.{attribute}" if path else attribute
            if tensor is not None:
                keys.discard(key)
                is_saved = attribute not in module._non_persistent_buffers_set
                yield Place(module, attribute, prefix + key_text(key), is_saved)
    if renamed := sorted(key for key in keys if not key.endswith("_extra_state")):
        raise ConflictError(
            f"the module's state_dict has '{_core.printable(renamed[0])}', which is no parameter or buffer of that "
            "name; attach the module inside its wrapper"
        )


def materialize(restorer: "Restorer", places: list[Place], device: Any, initialize: Initializer | None) -> None:
    """Tensors that were one stay one."""
    shaped = (place for place in places if not torch.nn.parameter.is_lazy(place.tensor))
    metas = [(place, place.tensor) for place in shaped if place.tensor.is_meta]
    waiting = {id(meta) for place, meta in metas if place.is_saved and restorer.pending(place.name)}
    lacking = [place for place, meta in metas if id(meta) not in waiting]
    if lacking and initialize is None:
        raise ConflictError(
            f"'{_core.printable(lacking[0].name)}' is on the meta device and has no saved value; restore a checkpoint "
            "that has it first, or give `initialize`"
        )
    made: dict[int, Any] = {}
    for place, meta in metas:
        if id(meta) not in made:
            empty = torch.empty_like(meta, device=device)
            is_parameter = isinstance(meta, torch.nn.Parameter)
            made[id(meta)] = torch.nn.Parameter(empty, meta.requires_grad) if is_parameter else empty
        setattr(place.module, place.attribute, made[id(meta)])
    if initialize:
        for module in dict.fromkeys(place.module for place in lacking):
            initialize(module)


def create_at_first_call(restorer: "Restorer", module: Any, places: list[Place]) -> None:
    """The hook runs after the module's own, which gives the parameters their shapes."""

    def create(called: Any, _arguments: object) -> None:
        for place in places:
            restorer.create(place.name, getattr(called, place.attribute))
        called._forward_pre_hooks.pop(hook.id)

    hook = module.register_forward_pre_hook(create)


def attach(restorer: "Restorer", top: Any, prefix: str, device: Any, initialize: Initializer | None) -> None:
    places = list(places_in(top, prefix))
    materialize(restorer, places, device, initialize)
    # A lazy module resets all of its state when it takes shape, so all of it waits.
    lazy: dict[Any, list[Place]] = {place.module: [] for place in places if torch.nn.parameter.is_lazy(place.tensor)}
    for place in places:
        if place.is_saved and place.module in lazy:
            lazy[place.module].append(place)
        elif place.is_saved:
            restorer.create(place.name, place.tensor)
    for module, waiting in lazy.items():
        create_at_first_call(restorer, module, waiting)
