"""Times commands side by side and prints them as ratios to a reference from the same run."""

import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

# Of all the processes of a peer together, not counting mapped files.
PEER_MEMORY_BYTES = 8 << 30


@dataclass
class Bench:
    build: Path
    work: Path
    repeats: int
    sizes: list
    caches: list
    store_mebibytes: int = 2048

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

    def peer(self, environment, script, *words):
        here = Path(__file__).resolve().parent
        python = subprocess.check_output([here.parent / "environment", environment], text=True).strip()
        return [python, "-B", here / "peers" / script, *words]

    def copy(self, source):
        return Case("`cp -r && sync`", ["sh", "-c", 'cp -r "$0" "$1" && sync', source, self.out])

    def compare(self, title, cases, warm=(), cold=()):
        """Runs the cases in turn, `repeats` times over. The first is the reference."""
        for _ in range(self.repeats):
            for case in (case for case in cases if not case.is_over_cap):
                remove(self.out)
                os.sync()
                for path in warm:
                    read_through(path)
                for path in cold:
                    evict(path)
                case.run()
        remove(self.out)
        print(f"\n### {title}\n\n| Work | Median | Range | Ratio | Peak memory |\n|---|---|---|---|---|")
        for case in cases:
            name = case.name
            if case.processes > (cores := len(os.sched_getaffinity(0))):
                name += f", {case.processes} processes on {cores} cores"
            if case.is_over_cap:
                print(f"| {name} | stopped | | | over {PEER_MEMORY_BYTES >> 30} GiB |", flush=True)
                continue
            print(
                f"| {name} | {case.median:.3f} s | {min(case.seconds):.3f} to {max(case.seconds):.3f} s"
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
    processes: int = 1
    is_over_cap: bool = False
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
            with subprocess.Popen(command, stdout=output, start_new_session=self.self_timed) as process:
                if self.self_timed:
                    self.watch(process)
            if self.is_over_cap:
                return
            if process.returncode != self.status:
                raise subprocess.CalledProcessError(process.returncode, command)
            elapsed = time.perf_counter() - start
            output.seek(0)
            self.seconds.append(float(output.read().split()[-1]) if self.self_timed else elapsed)
            self.peak_bytes = max(self.peak_bytes, int(usage.read().split()[-1]) * 1024)

    def watch(self, process):
        try:
            while process.poll() is None and not self.is_over_cap:
                time.sleep(0.1)
                self.peak_bytes = max(self.peak_bytes, held := anonymous_bytes(process.pid))
                self.is_over_cap = held > PEER_MEMORY_BYTES
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def anonymous_bytes(session):
    total = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(folder.name)) == session:
                _, resident, shared, *_ = map(int, (folder / "statm").read_text().split())
                total += (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return total


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def files_in(path):
    return [path] if path.is_file() else [entry for entry in path.rglob("*") if entry.is_file()]


def evict(path):
    for file in files_in(path):
        with file.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_through(path):
    buffer = bytearray(1 << 20)
    for file in files_in(path):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass
