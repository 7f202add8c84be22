"""Times commands side by side and prints them as ratios to a reference from the same run."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Bench:
    build: Path
    work: Path
    repeats: int

    @property
    def shardscope(self):
        return self.build / "bin" / "shardscope"

    @property
    def out(self):
        """Where a command writes. It is removed, and the disk left idle, before each run."""
        return self.work / "out"

    def generate(self, name, *words):
        folder = self.work / name
        if not folder.exists():
            subprocess.run([self.build / "test-bin" / "bench_generate", folder, *map(str, words)], check=True)
        return folder

    def copy(self, source):
        return Case("`cp -r && sync`", ["sh", "-c", 'cp -r "$0" "$1" && sync', source, self.out])

    def compare(self, title, cases, warm=()):
        """Runs the cases in turn, `repeats` times over. The first is the reference."""
        for _ in range(self.repeats):
            for case in cases:
                remove(self.out)
                os.sync()
                for path in warm:
                    read_through(path)
                case.run()
        remove(self.out)
        print(f"\n### {title}\n\n| Work | Median | Range | Ratio | Peak memory |\n|---|---|---|---|---|")
        for case in cases:
            print(
                f"| {case.name} | {case.median:.3f} s | {min(case.seconds):.3f} to {max(case.seconds):.3f} s"
                f" | {case.median / cases[0].median:.3f} | {case.peak_bytes / 2**20:.0f} MiB |",
                flush=True,
            )


@dataclass
class Case:
    name: str
    command: list
    # Set for a peer that prints its own time as its last line, so that its imports are not counted.
    self_timed: bool = False
    status: int = 0
    seconds: list = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def median(self):
        return statistics.median(self.seconds)

    def run(self):
        with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile() as usage:
            # GNU time, because a child of this interpreter would start with the interpreter's own peak.
            command = ["time", "--format=%M", f"--output={usage.name}", *map(str, self.command)]
            start = time.perf_counter()
            if (status := subprocess.run(command, stdout=output, check=False).returncode) != self.status:
                raise subprocess.CalledProcessError(status, command)
            elapsed = time.perf_counter() - start
            output.seek(0)
            self.seconds.append(float(output.read().split()[-1]) if self.self_timed else elapsed)
            self.peak_bytes = max(self.peak_bytes, int(usage.read().split()[-1]) * 1024)


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def read_through(path):
    buffer = bytearray(1 << 20)
    for file in [path] if path.is_file() else [entry for entry in path.rglob("*") if entry.is_file()]:
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass
