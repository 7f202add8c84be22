"""Compares checkpoints, and tells which can be relied on."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from . import _core
from ._plans import Progress, Recipe, StrPath, open_source, recipe_of, warn_all
from .errors import UsageError


@dataclass(frozen=True, repr=False)
class Diff:
    #: For each path that differs: "added", "removed", "retyped", "reshaped", "changed" or "unreadable".
    changes: dict[str, str]
    #: The summary, which says what was not compared, and then each difference.
    lines: list[str]
    #: False if what could not be compared leaves the answer open.
    conclusive: bool = True
    #: ‖a - b‖ / ‖b‖, for each path in `changes` whose finite numbers differ.
    relative_norms: dict[str, float] = field(default_factory=dict)

    @property
    def same(self) -> bool:
        return self.conclusive and not self.changes

    def __bool__(self) -> bool:
        raise TypeError("the truth of a Diff is ambiguous; use .same")

    def __repr__(self) -> str:
        rest = self.lines[21:]
        return "\n  ".join(self.lines[:21] + ([f"and {len(rest):,} more"] if rest else []))


@dataclass(frozen=True, repr=False)
class Health:
    ok: bool
    lines: list[str]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def diff(
    a: StrPath,
    b: StrPath,
    *,
    atol: float = 0,
    rtol: float = 0,
    structure: bool = False,
    step: bool = False,
    recipe: Recipe | StrPath | None = None,
    convert: bool = False,
    config: StrPath = "",
    dequantize: str | None = None,
    sort: str | None = None,
    top: int | None = None,
    progress: Progress | None = None,
) -> Diff:
    """Compares as numpy.isclose does, after applying `recipe` to `a`. With `structure`, no tensor is read.

    `step` compares all the members of two training steps, and not only their models. `convert` compares the models
    whatever their layouts; one that has no config.json takes `config`, or else the other's. `dequantize` compares
    quantised weights by their real values in that dtype. `sort` is "rel_norm", "max_abs", "max_rel", "differing" or
    "path". `top` keeps only so many differences in `lines`, by "rel_norm" unless `sort` says.
    """
    if convert and recipe is not None:
        raise UsageError("convert=True does not go with recipe=")
    if top is not None and top < 1:
        raise UsageError(f"top needs a number from 1, not {top}")
    looking = Recipe(dequantize=dequantize or ())
    rules = None if recipe is None else recipe_of(recipe, {})
    writes_a_step = rules is not None and ("to", "same") in rules.rules
    sources = open_source(a, recipe_of(rules, {"step": step})), open_source(b, Recipe(step=step or writes_a_step))
    same, summary, rows = _core.diff(
        *sources,
        str(atol),
        str(rtol),
        structure,
        rules._core if rules else None,
        looking._core,
        os.fspath(config) if convert else None,
        sort or ("rel_norm" if top else "path"),
        _core.Work(progress=progress),
    )
    return Diff(
        {path: cells[0] for path, cells, _ in rows},
        [summary, *("  ".join(filter(None, cells)) for _, cells, _ in rows[:top])],
        conclusive=same or bool(rows),
        relative_norms={path: norm for path, _, norm in rows if norm is not None},
    )


def verify(path: StrPath, *, finite: bool = False, progress: Progress | None = None) -> Health:
    """Reads all of a checkpoint or step; `finite` also looks for NaN and infinity. What cannot be opened raises."""
    return Health(*_core.verify(open_source(path, Recipe(step=True)), finite, _core.Work(progress=progress)))


def latest(
    run: StrPath, *, finite: bool = False, prefix: str = "", progress: Progress | None = None
) -> Path | str | None:
    """The newest step that passes `verify`, if any: a Path, or a str for an address. Each newer one is warned about."""
    path, passed_over = _core.latest(run, prefix, finite, _core.Work(progress=progress))
    warn_all(map(_core.printable, passed_over))
    return path
