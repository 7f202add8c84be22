"""Open, save, partly restore and reshard model checkpoints."""

from ._checks import Diff, Health, diff, latest, verify
from ._core import VERSION as __version__
from ._flatten import PLACEHOLDER, PerRank
from ._id_tables import IdTable
from ._plans import Plan, Recipe, convert, plan, reshard
from ._restore import Opaque, restore
from ._restorer import Restoration, Restorer
from ._run import Run
from ._sampler import Sampler
from ._save import save, save_async
from ._tree import Tensor, Tree, open
from .errors import Error

__all__ = [
    "PLACEHOLDER",
    "Diff",
    "Error",
    "Health",
    "IdTable",
    "Opaque",
    "PerRank",
    "Plan",
    "Recipe",
    "Restoration",
    "Restorer",
    "Run",
    "Sampler",
    "Tensor",
    "Tree",
    "__version__",
    "convert",
    "diff",
    "latest",
    "open",
    "plan",
    "reshard",
    "restore",
    "save",
    "save_async",
    "verify",
]
