"""Saving and restoring tensors that are on a device, with a stand-in for it."""

import gc
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from stand_in_device import StandIn, StandInArray

import shardscope
from shardscope import _flatten, _ring, _save, _staging
from shardscope.errors import ConflictError, CorruptError, UsageError

SLOT_BYTES = 64 << 10


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(_flatten, "NumpyArray", StandInArray)
    monkeypatch.setattr(_ring, "SLOTS", 3)
    monkeypatch.setattr(_ring, "SLOT_BYTES", SLOT_BYTES)
    monkeypatch.setattr(_staging, "COPY_BYTES", 1 << 20)
    monkeypatch.setattr(_staging, "_spare", [])
    made = StandIn()
    yield made
    assert made.copies.is_idle()


@pytest.fixture
def values():
    random = np.random.default_rng(1)
    return {
        "w": random.random((701, 1003), np.float32),
        "odd": random.integers(1, 255, SLOT_BYTES + 7, np.uint8),
        "wide": random.random((300, 41)) + 1j,
        "half": random.random((33, 5)).astype(np.float16),
        "scalar": np.array(3, np.int64),
        "none": np.zeros((0, 4), np.float32),
    }


def blank(device, values):
    return {name: device.hold(np.zeros_like(value)) for name, value in values.items()}


def held(device, values):
    return {name: device.hold(value) for name, value in values.items()}


def same(ours, theirs):
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


def save_damaged(values, path):
    """The end of 'w'."""
    shardscope.save(values, path)
    file = max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path
    data = bytearray(file.read_bytes())
    data[data.index(values["w"].tobytes()[-64:])] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(("name", "options"), [("one", {}), ("three", {"ranks": 3}), ("a.npz", {})])
def test_restore_streams_through_the_ring(device, values, tmp_path, name, options):
    shardscope.save(values, tmp_path / name, **options)
    like = blank(device, values) | {"half": np.zeros((33, 5), np.float16)}
    restored = shardscope.restore(tmp_path / name, like=like)
    assert same(like, values) and restored["w"] is like["w"]
    assert device.most_pinned_bytes == 3 * SLOT_BYTES


def test_a_recipe_and_two_devices(device, values, tmp_path):
    shardscope.save(values, tmp_path / "saved")
    other = StandIn()
    like = {"v": device.hold(np.zeros((701, 1003))), "odd": other.hold(np.zeros_like(values["odd"]))}
    shardscope.restore(tmp_path / "saved", like=like, rename={"w": "v"}, strict=False)
    assert same(like, {"v": values["w"], "odd": values["odd"]}) and other.queued and other.copies.is_idle()


def test_small_tensors_share_a_slot_and_tied_ones_are_copied_once(device, tmp_path):
    values = {f"t{i}": np.full(1 + i % 7, i, ("u1", "f8", "i2")[i % 3]) for i in range(200)}
    shardscope.save(values | {"tied": values["t5"]}, tmp_path / "saved")
    like = blank(device, values)
    shardscope.restore(tmp_path / "saved", like=like | {"tied": like["t5"]})
    assert same(like, values) and device.queued == 200 and device.marks <= 4


def test_copies_follow_the_work_that_the_program_has_queued(device, tmp_path):
    w = device.hold(np.zeros(9))
    for number, save in enumerate([shardscope.save, lambda *what: shardscope.save_async(*what).result()], 1):
        device.program.add(lambda number=number: w.fill(number))
        save({"w": w}, tmp_path / str(number))
        assert (shardscope.restore(tmp_path / str(number))["w"] == number).all()
    device.program.add(lambda: w.fill(-1))
    shardscope.restore(tmp_path / "1", like={"w": w})
    device.program.mark()()
    assert (w == 1).all()


@pytest.mark.parametrize("name", ["native", "whole-member.npz"])
def test_a_checksum_that_fails_late_is_raised(device, values, tmp_path, name):
    save_damaged(values, tmp_path / name)
    with pytest.raises(CorruptError, match="'w'"):
        shardscope.restore(tmp_path / name, like=blank(device, values))
    assert device.queued and device.copies.is_idle()


def test_a_failure_of_the_device_is_raised(device, values, tmp_path):
    def fail_after_some():
        if device.queued > 5:
            raise RuntimeError("the device fell off the bus")

    shardscope.save(values, tmp_path / "saved")
    device.before_copy = fail_after_some
    state = held(device, values)
    for action in (
        lambda: shardscope.restore(tmp_path / "saved", like=state),
        lambda: shardscope.save(state, tmp_path / "new"),
        lambda: shardscope.save_async(state, tmp_path / "new"),
    ):
        device.queued = 0
        with pytest.raises(RuntimeError, match="fell off"):
            action()
        assert device.copies.is_idle() and [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_cancelling_stops_early_and_leaves_no_copy_under_way(device, tmp_path):
    def interrupt(_done, _total):
        if device.queued:
            raise KeyboardInterrupt

    values = {"w": np.ones(16 << 20, np.uint8)}
    shardscope.save(values, tmp_path / "saved")
    device.copies.delay = 0.01
    like = blank(device, values)
    with pytest.raises(KeyboardInterrupt):
        shardscope.restore(tmp_path / "saved", like=like, progress=interrupt)
    assert device.copies.is_idle() and like["w"].any() and not like["w"].all()
    device.queued = 0
    with pytest.raises(KeyboardInterrupt):
        shardscope.save(like, tmp_path / "new", progress=interrupt)
    assert device.copies.is_idle() and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("name", "options"),
    [("one", {"verify": True}), ("columns", {"ranks": 3, "shard": {"w": "-,ranks"}}), ("a.npz", {})],
)
def test_save_streams_through_the_ring(device, values, tmp_path, name, options):
    shardscope.save(held(device, values), tmp_path / name, **options)
    assert same(shardscope.restore(tmp_path / name), values)
    gc.collect()
    assert device.most_pinned_bytes == 3 * SLOT_BYTES and device.pinned_bytes == 0


PEAK = """
import sys
import numpy as np
import shardscope
from stand_in_device import StandIn, StandInArray

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10

shardscope._flatten.NumpyArray = StandInArray
shardscope._ring.SLOTS = 2
device = StandIn()
state = {name: device.hold(np.broadcast_to(np.uint8(7), 96 << 20)) for name in "ab"}
before = peak()
shardscope.save(state, sys.argv[1])
state["a"].fill(0)
state["b"].fill(0)
shardscope.restore(sys.argv[1], like={"a": state["a"], "b": ...})
restorer = shardscope.Restorer()
restorer.create("b", state["b"])
restorer.restore(sys.argv[1]).expect_partial()
print(peak() - before, state["a"].min(), state["b"].min())
"""


def test_host_memory_stays_far_below_one_tensor(tmp_path):
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{PEAK}"
    printed = subprocess.check_output([sys.executable, "-B", "-c", script, tmp_path / "saved.safetensors"], text=True)
    grown, *least = map(int, printed.split())
    assert grown < 64 << 20 and least == [7, 7]


def test_save_async_reuses_its_staging_and_waits_once(device, values, tmp_path):
    state = held(device, values)
    first = shardscope.save_async(state, tmp_path / "1")
    pins = device.pins
    assert device.marks <= 2 and device.pinned_bytes < 2 * sum(value.nbytes for value in values.values())
    state["w"] += 1
    shardscope.save_async(state, tmp_path / "2").result()
    assert first.done() and device.pins == pins
    assert same(shardscope.restore(tmp_path / "1"), values) and same(shardscope.restore(tmp_path / "2"), state)

    state["more"] = device.hold(np.arange(1 << 20))
    shardscope.save_async(state, tmp_path / "3").result()
    assert same(shardscope.restore(tmp_path / "3"), state)


def test_staging_that_a_save_still_reads_is_not_reused(device, values, tmp_path, monkeypatch):
    """Two threads can both be past the wait for the save before."""
    state = held(device, values)
    shardscope.save_async(state, tmp_path / "0").result()
    go, in_background = threading.Event(), _save.in_background
    monkeypatch.setattr(_save, "wait_for_saves", lambda: None)
    monkeypatch.setattr(
        _save, "in_background", lambda write, path: in_background(lambda: go.wait(60) and write(), path)
    )
    saves = [shardscope.save_async(state, tmp_path / "1")]
    state["w"] += 1
    saves.append(shardscope.save_async(state, tmp_path / "2"))
    go.set()
    assert [save.result() for save in saves] == [None, None]
    assert same(shardscope.restore(tmp_path / "1"), values) and same(shardscope.restore(tmp_path / "2"), state)


def test_a_run_saves_and_resumes(device, values, tmp_path):
    state, fresh = held(device, values), blank(device, values)
    with shardscope.Run(tmp_path / "run", keep=1) as run:
        run.save(1, state)
        pins = device.pins
        run.save(2, state)
        state["w"].fill(0)
        assert device.pins == pins and run.resume(fresh) == 2 and same(fresh, values)


def test_the_restorer_keeps_no_host_copy(device, values, tmp_path):
    shardscope.save(values | {"tied": values["w"]}, tmp_path / "saved")
    state, restorer = blank(device, values), shardscope.Restorer()
    restorer.create("w", state["w"])
    restorer.create("tied", state["w"])
    status = restorer.restore(tmp_path / "saved")
    for name, tensor in state.items():
        assert restorer.create(name, tensor) is tensor
    status.require_consumed()
    gc.collect()
    assert same(state, values) and device.pinned_bytes == 0

    shardscope.save({"w": values["w"], "tied": values["w"] + 1}, tmp_path / "apart")
    with pytest.raises(ConflictError, match="are one variable"):
        restorer.restore(tmp_path / "apart")


@pytest.mark.parametrize("name", ["native", "whole-member.npz"])
def test_damage_changes_no_variable_of_a_restorer(device, values, tmp_path, name):
    save_damaged(values, tmp_path / name)
    state, restorer = blank(device, values) | {"half": np.zeros((33, 5), np.float16)}, shardscope.Restorer()
    for key, tensor in state.items():
        restorer.create(key, tensor)
    with pytest.raises(CorruptError):
        restorer.restore(tmp_path / name)
    later = shardscope.Restorer()
    status = later.restore(tmp_path / name).expect_partial()
    with pytest.raises(CorruptError):
        later.create("w", state["w"])
    assert not any(tensor.any() for tensor in state.values()) and not device.queued and "w" in status.pending


def test_a_value_stays_pending_if_the_device_fails(device, values, tmp_path):
    shardscope.save({"w": values["w"]}, tmp_path / "saved")
    restorer, w = shardscope.Restorer(), device.hold(np.zeros_like(values["w"]))
    status = restorer.restore(tmp_path / "saved")
    device.before_copy = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        restorer.create("w", w)
    assert status.pending == ["w"]
    device.before_copy = lambda: None
    assert np.array_equal(restorer.create("w", w), values["w"]) and status.restored == ["w"]


def test_a_variable_may_move_to_or_from_the_device(device, values, tmp_path):
    shardscope.save({"w": values["w"], "odd": values["odd"]}, tmp_path / "saved")
    state, restorer = blank(device, values), shardscope.Restorer()
    state["w"].holder = None
    restorer.create("w", state["w"])
    restorer.create("odd", state["odd"])
    state["w"].holder, state["odd"].holder = device, None
    restorer.restore(tmp_path / "saved")
    assert np.array_equal(state["w"], values["w"]) and np.array_equal(state["odd"], values["odd"]) and device.queued


def test_device_is_for_torch(saved):
    with pytest.raises(UsageError, match="for torch tensors"):
        shardscope.restore(saved, device="cuda", framework="numpy")
