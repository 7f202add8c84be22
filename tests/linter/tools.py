"""Running other programs, and where their results are kept."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "lint"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shardscope"


def complaints(*command: str | Path) -> str:
    """Run a command. Empty if it succeeds, and otherwise its output."""
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode == 0:
        return ""
    return done.stdout.decode(errors="replace").rstrip() or f"{command[0]} ended with status {done.returncode}"


def require(*command: str | Path) -> None:
    if output := complaints(*command):
        sys.exit(f"{output}\nlint: this failed: {' '.join(map(str, command))}")


def environment(name: str) -> str:
    return subprocess.check_output([ROOT / "tests" / "environment", name], text=True).strip()


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
