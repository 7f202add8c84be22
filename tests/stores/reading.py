"""Small checkpoints, written and read with no help from shardscope, and questions about a server's log."""

import json
import os
import re
import struct
import threading
from pathlib import Path

import numpy as np
from faults import Fault
from listener import Listener, Request

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
KIB, MIB = 1 << 10, 1 << 20
PAGE = 4 * KIB
DTYPES = {"F32": np.dtype("<f4"), "U8": np.dtype("u1"), "F8_E4M3": np.dtype("i1")}

Tensors = dict[str, np.ndarray]


def tensors(count: int, size_bytes: int, seed: int = 0) -> Tensors:
    random = np.random.default_rng(seed)
    return {f"t{i}": random.random(size_bytes // 4, np.float32) for i in range(count)}


def encoded(state: Tensors) -> bytes:
    """As a safetensors file. An int8 stands for the bits of a float8."""
    header, end = {}, 0
    for name, array in state.items():
        dtype = next(word for word, known in DTYPES.items() if known == array.dtype)
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    text = json.dumps(header).encode()
    return b"".join([struct.pack("<Q", len(text)), text, *(array.tobytes() for array in state.values())])


def save(state: Tensors, file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encoded(state))
    return file


def load(file: Path) -> Tensors:
    data = file.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
    }


def assert_holds(file: Path, expected: Tensors) -> None:
    found = load(file)
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def command(*words: object) -> list[str]:
    return [os.environ["SHARDSCOPE"], *map(str, words)]


def span(request: Request) -> range:
    """The bytes that it asks for; none if it is no request for a range."""
    ends = re.fullmatch(r"bytes=(\d+)-(\d+)", request.range or "")
    return range(int(ends[1]), int(ends[2]) + 1) if ends else range(0)


def is_data(request: Request) -> bool:
    return len(span(request)) > 4 * PAGE


def data_requests(server: Listener) -> list[Request]:
    server.settle()
    return list(filter(is_data, server.requests))


class Rounds:
    """A rule for the proxy that finds the longest chain of requests of which each began after another was answered."""

    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()

    def __call__(self, _: Request) -> Fault:
        own = self.count + 1

        def answered(_: Request) -> None:
            with self._lock:
                self.count = max(self.count, own)

        return Fault(after=answered)
