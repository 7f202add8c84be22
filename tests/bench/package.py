"""The Python package against safetensors and torch.save. Build it first, with tests/run python."""

import subprocess

from harness import Case, remove

LIBRARIES = ["shardscope", "safetensors", "torch"]


def peer(bench):
    return ["env", f"PYTHONPATH={bench.build / 'python'}", *bench.peer("torch", "package_peer.py")]


def python_save(bench):
    cases = [Case(name, [*peer(bench), "save", name, bench.out], self_timed=True) for name in LIBRARIES]
    bench.compare("Saving 2 GiB, with fsync", cases)


def python_restore(bench):
    saved = {name: bench.work / f"saved-by-{name}" for name in LIBRARIES}
    for name, path in saved.items():
        subprocess.run([*peer(bench), "save", name, path], check=True, stdout=subprocess.DEVNULL)
    readers = saved | {"shardscope-mmap": saved["shardscope"]}
    for action, title in [("restore", "writing to"), ("peek", "only reading")]:
        cases = [Case(name, [*peer(bench), action, name, path], self_timed=True) for name, path in readers.items()]
        bench.compare(f"Restoring 2 GiB, and {title} every page", cases, warm=saved.values())
    for path in saved.values():
        remove(path)


BENCHMARKS = [python_save, python_restore]
