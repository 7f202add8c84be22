"""The project's files, and what includes what."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'""", re.DOTALL
)


@functools.cache
def text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8")


@functools.cache
def code_of(file: Path) -> str:
    """The C++ of a file without comments and literals. Lines keep their numbers."""
    return COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), text_of(file))


def outside_includes(file: Path) -> list[str]:
    return re.findall(r"^#include <([^>]+)>", text_of(file), re.MULTILINE)


@functools.cache
def direct_includes(root: Path, file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', text_of(file), re.MULTILINE)
    candidates = (folder / name for name in names for folder in (file.parent, root))
    return list(dict.fromkeys(candidate.resolve() for candidate in candidates if candidate.is_file()))


@dataclass(frozen=True)
class Project:
    root: Path

    def files(self) -> list[Path]:
        folders = (self.root / name for name in ("core", "gui", "packaging", "resources", "tests"))
        return sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())

    def name(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def includes(self, file: Path) -> list[Path]:
        return direct_includes(self.root, file)

    def with_includes(self, *files: Path) -> set[Path]:
        """The files, and every file of the project that they include, directly or not."""
        found, pending = set(files), list(files)
        while pending:
            fresh = set(self.includes(pending.pop())) - found
            found |= fresh
            pending += fresh
        return found
