"""The steps in a Run's folder: which are sound, which it wrote, and which go. Only the first process looks."""

import itertools
import os
import re
import secrets
import shutil
from pathlib import Path
from typing import NamedTuple

from . import _core
from .errors import CorruptError, Error, NotFoundError, UsageError

#: The key in a step's metadata that names the run that wrote it, and its number there.
MARK = "shardscope.run"
STEP_NAME = re.compile(r"step-([0-9]+)")
STAGING_NAME = re.compile(r"\.step-([0-9]+)\.shardscope-tmp")


class Step(NamedTuple):
    number: int
    path: str


class Look(NamedTuple):
    """What a step's metadata tells."""

    is_own: bool = False
    is_whole: bool = False


class RunFolder:
    """On a file system. Paths are text, which an address can be too."""

    def __init__(self, path: str) -> None:
        self.path = path
        #: Holds the run's id, a file for each save that has not ended, and steps that are being deleted.
        self.own = os.path.join(path, ".shardscope-run")
        #: Steps whose damage showed only when they were read.
        self.damaged: set[str] = set()

    def path_of(self, number: int) -> str:
        return os.path.join(self.path, f"step-{number}")

    def names_in(self, folder: str) -> list[str]:
        return os.listdir(folder) if os.path.lexists(folder) else []

    def named(self, pattern: re.Pattern[str]) -> list[Step]:
        """The newest first."""
        found = filter(None, map(pattern.fullmatch, self.names_in(self.path)))
        return sorted((Step(int(m[1]), os.path.join(self.path, m[0])) for m in found), reverse=True)

    def steps(self) -> list[Step]:
        return self.named(STEP_NAME)

    def unfinished(self) -> list[Step]:
        return self.named(STAGING_NAME)

    def objections_to(self, step: Step) -> list[str]:
        """Reads all of it. Raises rather than object to a step that only cannot be read now."""
        sound, objections = _core.latest(step.path, "", False, _core.Work())
        return [] if sound else list(map(_core.printable, objections))

    def is_wreck(self, step: Step) -> bool:
        """Whether it could be one of a run's own steps, too damaged to tell."""
        is_empty = os.path.isdir(step.path) and not os.listdir(step.path)
        return (is_empty or self.has_only_native_files(step)) and bool(self.objections_to(step))

    def has_only_native_files(self, step: Step) -> bool:
        return os.path.isdir(step.path) and _core.has_only_native_files(step.path)

    def choose(self, wanted: int | None) -> tuple[Step | None, list[str]]:
        """The step to resume from, and why each newer one is passed over."""
        steps = [step for step in self.steps() if wanted in (None, step.number)]
        if wanted is not None and not steps:
            raise NotFoundError(f"{self.path} has no step {wanted}")
        chosen = None
        passed: list[str] = []
        for step in steps:
            if not (objections := self.objections_to(step)):
                chosen = step
                break
            self.damaged.add(step.path)
            passed += objections
        if steps and not chosen:
            raise CorruptError(
                f"{self.path} has no sound step to resume from: {'; '.join(passed)}. Mend one, or move them away to "
                "start afresh"
            )
        for step in self.unfinished() if wanted is None else []:
            if not chosen or step.number > chosen.number:
                passed.append(f"passed over {self.path_of(step.number)}: its save never finished")
        return chosen, passed

    def run_id(self) -> str:
        file = Path(self.own, "id")
        if not file.exists():
            os.makedirs(self.own, exist_ok=True)
            with open(Path(self.own, "new-id"), "w") as new:
                new.write(secrets.token_hex(8))
                new.flush()
                os.fsync(new.fileno())
            os.replace(new.name, file)
        return file.read_text()

    def mark_of(self, number: int) -> str:
        return f"{self.run_id()}/{number}"

    def look_at(self, step: Step) -> Look:
        """A copy under another name is not the run's own, and neither is what does not open."""
        try:
            source = _core.open_source(step.path, _core.Recipe())
        except Error:
            return Look()
        saved = source.checkpoint
        is_own = saved.metadata.get(MARK) == self.mark_of(step.number) and step.path == self.path_of(step.number)
        is_whole = step.path not in self.damaged and not any(leaf.damage for leaf in saved.leaves)
        return Look(is_own and not os.path.islink(step.path), is_whole)

    def set_aside(self, steps: list[Step]) -> str:
        taken = self.names_in(aside := os.path.join(self.path, "set-aside"))
        place = os.path.join(aside, next(name for name in map(str, itertools.count(1)) if name not in taken))
        for step in steps:
            self.move(step, os.path.join(place, os.path.basename(step.path)))
        return place

    def move(self, step: Step, to: str) -> None:
        os.makedirs(os.path.dirname(to), exist_ok=True)
        os.rename(step.path, to)

    def retire(self, step: Step) -> None:
        """It leaves the run by one rename, so that no half of it is ever seen."""
        os.rename(step.path, os.path.join(self.own, f"deleting-{secrets.token_hex(8)}"))

    def note_saving(self, number: int) -> None:
        Path(self.own, f"saving-{number}").touch()

    def clear_up(self) -> None:
        for entry in list(Path(self.own).iterdir()):
            if entry.name.startswith("deleting-"):
                shutil.rmtree(entry)
            elif entry.name.startswith("saving-"):
                staging = Path(self.path, f".step-{entry.name.removeprefix('saving-')}.shardscope-tmp")
                # One that was killed as it replaced a step may hold that step.
                if staging.is_dir() and not any(staging.glob("old*")):
                    shutil.rmtree(staging)
                entry.unlink()

    def begin(self, number: int, current: int | None) -> tuple[str, bool, list[str]]:
        """Makes way for a save. Gives its mark, whether it replaces a step, and warnings.

        `current` is the step that the program last resumed from or saved, which is never moved.
        """
        step = Step(number, self.path_of(number))
        warnings = []
        replaces = step in self.steps()
        is_own = replaces and self.look_at(step).is_own
        if replaces and not (is_own and self.has_only_native_files(step)):
            if number == current or not (is_own or self.is_wreck(step)):
                raise UsageError(
                    f"{step.path} exists, and holds what this run did not write; move it away, or save another step"
                )
            warnings.append(f"{step.path} was in the way, and is now in {self.set_aside([step])}")
            replaces = False
        mark = self.mark_of(number)
        self.note_saving(number)
        return mark, replaces, warnings

    def finish(self, number: int, keep: int | None) -> list[str]:
        """Tidies up once step `number` is in place, and gives warnings."""
        self.damaged.discard(self.path_of(number))
        warnings = self.leave_newer_steps(number)
        if keep is not None:
            warnings += self.retire_older_steps(number, keep)
        self.clear_up()
        return warnings

    def leave_newer_steps(self, number: int) -> list[str]:
        """After a rollback, they would be resumed from in place of the new ones."""
        newer = {step: self.look_at(step) for step in self.steps() if step.number > number}
        warnings = [
            f"{step.path} is not this run's, and would be resumed from in place of step {number}; move it away"
            for step, look in newer.items()
            if look.is_whole and not look.is_own
        ]
        if own := [step for step, look in newer.items() if look.is_own]:
            names = ", ".join(os.path.basename(step.path) for step in reversed(own))
            warnings.append(f"the run went back to step {number}, so {names} went to {self.set_aside(own)}")
        return warnings

    def retire_older_steps(self, number: int, keep: int) -> list[str]:
        """Only whole steps count."""
        warnings = []
        kept = 0
        for step in self.steps():
            look = self.look_at(step) if step.number <= number else Look()
            if step.number == number and not (look.is_own and look.is_whole):
                return [f"{step.path} does not open as it was saved, so no older step is deleted"]
            if look.is_own and kept < keep:
                kept += look.is_whole
            elif look.is_own and self.has_only_native_files(step):
                self.retire(step)
            elif look.is_own:
                warnings.append(f"{step.path} is not deleted, since other files were put in it")
        return warnings
