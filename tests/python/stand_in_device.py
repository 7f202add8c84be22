"""A device whose copies are late and on another thread, so that memory reused too soon gives wrong values."""

import contextlib
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shardscope._arrays import Box, Destination, NumpyArray
from shardscope._devices import Device, Resident


class Queue:
    """Runs actions in order, each after a delay."""

    def __init__(self, delay):
        self.delay, self.thread = delay, ThreadPoolExecutor(1)
        self.last = self.thread.submit(int)
        self.lock = threading.Lock()
        self.failures = []

    def add(self, action, delay=None):
        def late():
            time.sleep(self.delay if delay is None else delay)
            try:
                action()
            except Exception as failure:
                self.failures.append(failure)

        with self.lock:
            self.last = self.thread.submit(late)

    def mark(self):
        return self.last.result

    def is_idle(self):
        return self.last.done() and not self.failures


class StandIn(Device):
    def __init__(self):
        #: `program` is the work that the program itself gives the device.
        self.copies, self.program = Queue(0.001), Queue(0.1)
        self.local = threading.local()
        self.pins = self.pinned_bytes = self.most_pinned_bytes = self.marks = self.queued = 0
        self.before_copy = lambda: None

    def pinned(self, size_bytes):
        memory = np.full(size_bytes, 0xAB, np.uint8)
        self.pins += 1
        self.count_pinned(size_bytes)
        weakref.finalize(memory, self.count_pinned, -size_bytes)
        return memory

    def count_pinned(self, size_bytes):
        self.pinned_bytes += size_bytes
        self.most_pinned_bytes = max(self.most_pinned_bytes, self.pinned_bytes)

    def follow_caller(self):
        self.copies.add(self.program.mark())

    @contextlib.contextmanager
    def queueing(self):
        self.local.is_queueing = True
        try:
            yield
        finally:
            self.local.is_queueing = False

    def mark(self):
        self.marks += 1
        return self.copies.mark()

    def queue(self, copy):
        assert self.local.is_queueing
        self.queued += 1
        self.before_copy()
        self.copies.add(copy)

    def hold(self, values):
        tensor = np.array(values).view(OnDevice)
        tensor.holder = self
        return tensor


class OnDevice(np.ndarray):
    holder = None


class StandInResident(Resident):
    def __init__(self, tensor):
        self.device, self.size, self.item = tensor.holder, tensor.nbytes, tensor.itemsize
        self.bytes = np.asarray(tensor).reshape(-1).view(np.uint8)

    def part(self, offset, memory):
        assert memory.size and offset + memory.size <= self.size
        assert offset % self.item == memory.size % self.item == memory.ctypes.data % self.item == 0
        return self.bytes[offset : offset + memory.size]

    def write(self, offset, memory):
        part = self.part(offset, memory)
        self.device.queue(lambda: np.copyto(part, memory))

    def read(self, offset, memory):
        part = self.part(offset, memory)
        self.device.queue(lambda: np.copyto(memory, part))

    def sample(self, stride):
        return self.bytes[::stride].tobytes()


class StandInArray(NumpyArray):
    """Takes the place of NumpyArray."""

    def is_held(self):
        return getattr(self.original, "holder", None) and self.array.size

    def contents(self, copy):
        return {Box.whole(self.shape): StandInResident(self.original)} if self.is_held() else super().contents(copy)

    def destination(self):
        return Destination(self.contents(False), lambda: self.original) if self.is_held() else super().destination()
