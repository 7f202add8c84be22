"""Python, with ruff and mypy, and JavaScript, with ESLint and tsc."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .project import text_of
from .tools import BUILD, CACHE, ROOT, complaints, digest, environment, require

PACKAGE = ROOT / "core" / "python" / "shardscope"
LINTER = ROOT / "tests" / "linter"
REQUIREMENTS = LINTER / "requirements.txt"


def is_python(file: Path) -> bool:
    if file.suffix:
        return file.suffix in (".py", ".pyi")
    with file.open("rb") as stream:
        return re.match(rb"#!.*python", stream.readline(80)) is not None


def python_tools() -> Path:
    """The folder with the pinned ruff and mypy, which are installed on first use."""
    folder = CACHE / f"lint-tools-{digest(sys.version, text_of(REQUIREMENTS))[:12]}"
    if not (folder / "ready").exists():
        require(sys.executable, "-m", "venv", folder)
        require(folder / "bin" / "pip", "install", "--quiet", "--requirement", REQUIREMENTS)
        (folder / "ready").touch()
    return folder / "bin"


def python_faults(files: list[Path]) -> Iterator[str]:
    tools = python_tools()
    yield complaints(tools / "ruff", "check", "--no-cache", *files)

    typed = set()
    for file in files:
        if file.is_relative_to(PACKAGE):
            typed.add(PACKAGE)
        elif file.is_relative_to(LINTER) or file == ROOT / "tests" / "lint":
            typed |= {LINTER, ROOT / "tests" / "lint"}
        # The other scripts under tests/ import frameworks that are not installed here, so mypy could say little.
        elif not file.is_relative_to(ROOT / "tests"):
            typed.add(file)
    options = ["--strict", "--scripts-are-modules", "--ignore-missing-imports", f"--cache-dir={BUILD / 'mypy'}"]
    if typed:
        yield complaints(tools / "mypy", *options, *sorted(typed))


def javascript_faults(files: list[Path]) -> Iterator[str]:
    os.environ["NODE_PATH"] = modules = environment("node")
    tools = Path(modules) / ".bin"
    yield complaints(tools / "eslint", "--config", ROOT / "tests" / "web" / "eslint.config.cjs", *files)
    yield complaints(tools / "tsc", "--checkJs", "--project", ROOT / "gui" / "web" / "page" / "jsconfig.json")
