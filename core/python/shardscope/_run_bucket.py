"""A Run's folder in a bucket, which cannot rename. Notes tell the next job what a killed one had not finished."""

import contextlib
import os
import secrets

from . import _core
from ._run_folder import STEP_NAME, RunFolder, Step
from .errors import UsageError


class RunBucket(RunFolder):
    def __init__(self, path: str) -> None:
        _core.require_writable(os.path.join(path, "step-0"))
        super().__init__(path)

    def names_in(self, folder: str) -> list[str]:
        return list(map(os.fspath, _core.names_in(folder)))

    def note(self, doing: str, number: int) -> str:
        return os.path.join(self.own, f"{doing}-{number}")

    def noted(self, doing: str) -> list[Step]:
        names = (name.partition("-") for name in self.names_in(self.own))
        return [Step(int(n), self.path_of(int(n))) for word, _, n in names if word == doing and n.isdecimal()]

    def steps(self) -> list[Step]:
        absent = self.unfinished() + [step for step in self.noted("deleting") if self.is_half_deleted(step)]
        return [step for step in self.named(STEP_NAME) if step not in absent]

    def unfinished(self) -> list[Step]:
        return [step for step in self.noted("saving") if _core.is_unpublished(step.path)]

    def objections_to(self, step: Step) -> list[str]:
        if _core.is_unpublished(step.path):  # No Run began it, so it has no note.
            return [f"passed over {step.path}: its save never finished"]
        return super().objections_to(step)

    def is_half_deleted(self, step: Step) -> bool:
        """Of a step whose deletion was noted. Its manifest goes first, so one that has a manifest may be anyone's."""
        names = self.names_in(step.path)
        return bool(names) and _core.NATIVE_MARKER not in names and self.has_only_native_files(step)

    def has_only_native_files(self, step: Step) -> bool:
        return not _core.is_unpublished(step.path) and _core.has_only_native_files(step.path)

    def run_id(self) -> str:
        file = os.path.join(self.own, "id")
        if "id" not in self.names_in(self.own):
            _core.write_note(file, secrets.token_hex(8))
        return _core.read_note(file)

    def move(self, step: Step, to: str) -> None:
        _core.copy_step(step.path, to)
        self.retire(step)

    def retire(self, step: Step) -> None:
        self.clear_after_saves()
        _core.write_note(self.note("deleting", step.number), "deleting")
        _core.remove_step(step.path)
        _core.remove_note(self.note("deleting", step.number))

    def note_saving(self, number: int) -> None:
        _core.write_note(self.note("saving", number), "saving")

    def begin(self, number: int, current: int | None) -> tuple[str, bool, list[str]]:
        self.finish_deleting()
        return super().begin(number, current)

    def finish_deleting(self) -> None:
        for step in self.noted("deleting"):
            if self.is_half_deleted(step):
                _core.remove_step(step.path)
            _core.remove_note(self.note("deleting", step.number))

    def clear_after_saves(self) -> None:
        for step in self.noted("saving"):
            # Another job may be writing there, or have put something else there.
            with contextlib.suppress(UsageError):
                _core.clear_after_save(step.path)
            _core.remove_note(self.note("saving", step.number))

    def clear_up(self) -> None:
        self.clear_after_saves()

    def finish(self, number: int, keep: int | None) -> list[str]:
        # Its own job has cleared up.
        _core.remove_note(self.note("saving", number))
        return super().finish(number, keep)
