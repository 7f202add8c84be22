"""Open, save, partly restore and reshard model checkpoints."""

from ._core import VERSION as __version__
from ._flatten import PLACEHOLDER, PerRank
from ._plans import Plan, Recipe, plan, reshard
from ._restore import Opaque, restore
from ._save import save, save_async
from ._tree import Tensor, Tree, open
from .errors import Error

__all__ = [
    "PLACEHOLDER",
    "Error",
    "Opaque",
    "PerRank",
    "Plan",
    "Recipe",
    "Tensor",
    "Tree",
    "__version__",
    "open",
    "plan",
    "reshard",
    "restore",
    "save",
    "save_async",
]
