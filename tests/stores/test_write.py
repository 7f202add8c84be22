"""A job writes to a bucket what it writes to a disk, in bounded memory, whatever the network does."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from faults import Fault, first, status
from writing import FIXTURES, assert_tidy, files_of, is_write, kind_of, on_minio, start

import shardscope

sys.path.append(str(Path(__file__).parent.parent / "python"))
from small_llama import write_llama

FORMATS = {
    "m.safetensors": [],
    "m.pt": [],
    "m.npz": [],
    "hf": ["--to", "safetensors"],
    "hf-shards": ["--to", "safetensors", "--max-shard-size", "1MB"],
    "orbax": ["--to", "orbax"],
    "native": ["--to", "hdf5", "--ranks", "3"],
    "dcp": ["--to", "dcp", "--ranks", "3"],
    "torch-ranks": ["--to", "torch", "--ranks", "2"],
}
#: Their files hold the job's id or the time.
STAMPED = {"orbax", "native", "dcp", "megatron", "torchtitan"}
#: A child's peak counts what its parent had, so the parent must be small.
MEASURE = """import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(used.ru_maxrss, used.ru_oublock)
sys.exit(status != 0)"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """One tensor takes two parts, one has fewer rows than there are ranks, and one is empty."""
    random = np.random.default_rng(0)
    tree = {"big": random.random((1400, 1000), np.float32), "row": np.arange(5).reshape(1, 5), "one": np.ones(())}
    path = tmp_path_factory.mktemp("source") / "saved.safetensors"
    shardscope.save(tree | {"none": np.zeros((0, 3), np.float32)}, path)
    return path


def names_in(folder):
    return {re.sub("-[0-9a-f]{16}", "", name) for name in files_of(folder)}


def write_both(run, server, bucket, folder, name, command, source, *options):
    """Gives the local result, and the bucket's as the other client sees it."""
    local, back, address = folder / "local" / name, folder / "back" / name, f"{bucket}/a b+é/{name}"
    local.parent.mkdir()
    run(command, source, local, *options)
    run(command, source, address, *options)
    server.download(address, back)
    assert_tidy(server, bucket)
    if name in STAMPED:
        # A bucket has no virtual file, and Orbax marks a save there as complete.
        added = {"commit_success.txt"} if name == "orbax" else set()
        assert names_in(back) == names_in(local) - {"checkpoint.h5"} | added
        assert shardscope.diff(local, back).same
        assert shardscope.verify(back)
    else:
        assert files_of(back) == files_of(local)
    return local, back


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_as_on_a_disk(name, run, server, bucket, source, tmp_path):
    options = [*FORMATS[name], *(["--skip", "none"] if name == "orbax" else [])]
    write_both(run, server, bucket, tmp_path, name, "reshard" if "--ranks" in options else "restore", source, *options)


@pytest.mark.parametrize(("server", "name"), [*zip(itertools.cycle(["minio", "gcs"]), FORMATS)], indirect=["server"])
def test_a_result_is_read_back_before_it_is_published(name, run, server, bucket, source, tmp_path):
    options = [*FORMATS[name], "--verify", "--skip", "none" if name == "orbax" else "big"]
    write_both(run, server, bucket, tmp_path, name, "reshard" if "--ranks" in options else "restore", source, *options)


@pytest.mark.parametrize("layout", ["hf", "megatron", "torchtitan", "meta"])
def test_a_converted_model_is_as_on_a_disk(layout, run, server, bucket, tmp_path):
    write_llama(tmp_path / "llama")
    write_both(run, server, bucket, tmp_path, layout, "convert", tmp_path / "llama", "--as", layout)


@pytest.mark.parametrize("name", ["native", "dcp"])
def test_ranks_with_no_data_and_placeholders(name, run, server, bucket, source, tmp_path):
    options = ["--to", FORMATS[name][1], "--ranks", "7", "--skip", "big"]
    _, back = write_both(run, server, bucket, tmp_path, name, "reshard", source, *options)
    assert shardscope.restore(back)["row"].tolist() == [[0, 1, 2, 3, 4]]
    if name == "native":
        assert shardscope.restore(back)["big"] is shardscope.PLACEHOLDER


@pytest.mark.parametrize(("name", "options"), [("native", ["--to", "hdf5"]), ("m.pt", []), ("dcp", ["--to", "dcp"])])
def test_pickled_objects_are_carried(name, options, run, server, bucket, tmp_path):
    pickled = next((FIXTURES / "torch/opaque").glob("*.pt"))
    assert "Opaque" in repr(shardscope.restore(pickled))
    local, back = write_both(run, server, bucket, tmp_path, name, "restore", pickled, *options)
    assert repr(shardscope.restore(back)) == repr(shardscope.restore(local))


@on_minio
def test_the_hdf5_library_reads_rank_files(run, server, bucket, source, tmp_path):
    both = write_both(run, server, bucket, tmp_path, "native", "reshard", source, "--ranks", "2", "--skip", "big")

    def dumps(folder):
        files = sorted(folder.glob("rank*"))
        texts = (subprocess.check_output(["h5dump", "-A", "0", file], text=True) for file in files)
        # Without the file's name and the index, which holds offsets.
        return [re.sub(r'(?s)^HDF5 \S+|DATASET "index".*?}\n   }', "", text) for text in texts]

    assert dumps(both[1]) == dumps(both[0])
    assert "0, 1, 2" in dumps(both[1])[0]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """192 MiB."""
    tree = {f"w{i}": np.arange(i, i + (12 << 20), dtype=np.int32).reshape(3072, 4096) for i in range(4)}
    shardscope.save(tree, path := tmp_path_factory.mktemp("large") / "saved.safetensors")
    return path


@pytest.mark.parametrize("server", ["gcs"], indirect=True)
def test_more_parts_than_one_compose_takes(run, server, bucket, proxy, large):
    run("restore", large, f"{bucket}/m.safetensors", "--memory", "64MiB")
    assert sum(request.path.endswith("/compose") for request in proxy.requests) == 3
    assert server.keys(bucket) == ["m.safetensors"]
    assert shardscope.diff(large, f"{bucket}/m.safetensors").same
    server.remove(bucket)


@on_minio
@pytest.mark.parametrize(
    "options",
    [["--to", "hdf5"], ["--to", "dcp", "--shard", "*=-,ranks", "--threads", "8"], ["--to", "torch", "--threads", "8"]],
    ids=lambda options: options[1],
)
def test_many_files_take_little_memory_and_no_disk(options, server, bucket, large, tmp_path):
    words = ["reshard", large, f"{bucket}/out", "--ranks", "32", "--memory", "32MiB", *options]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    job = start(*words, before=[sys.executable, "-c", MEASURE], cwd=tmp_path, env=variables)
    output = job.communicate()[0]
    assert job.returncode == 0, output
    peak_kib, blocks_written = map(int, output.split()[-2:])
    print(peak_kib, "KiB")
    assert peak_kib < 128 << 10
    assert blocks_written * 512 < 1 << 20
    assert not os.listdir(tmp_path)
    assert len(server.keys(bucket)) >= 32
    server.remove(bucket)


@pytest.mark.parametrize(
    ("name", "fault"),
    [("m.safetensors", Fault(lose_answer=True)), ("native", Fault(lose_answer=True)), ("native", status(503))],
    ids=["file-lost", "folder-lost", "folder-busy"],
)
def test_every_kind_of_write_is_tried_again(name, fault, run, server, bucket, proxy, source, tmp_path):
    def once_for_each_kind(request):
        return fault if is_write(request) and met.setdefault(kind_of(request), request) is request else None

    options = ["--to", "hdf5"] if name == "native" else []
    proxy.rule = once_for_each_kind
    for more in ([], ["--overwrite", "--verify"]):
        met = {}
        run("restore", source, f"{bucket}/{name}", *options, *more)
        assert len(met) >= 6
        server.download(f"{bucket}/{name}", back := tmp_path / str(len(more)) / name)
        assert shardscope.diff(source, back).same
        assert len(files_of(back)) == (2 if options else 1)
        assert_tidy(server, bucket)


@pytest.mark.parametrize("server", ["gcs"], indirect=True)
def test_a_server_that_ignores_conditions_is_refused(run, server, bucket, proxy, source):
    proxy.rule = lambda _: Fault(drop_conditions=True)
    assert "ignores conditional writes" in run("restore", source, f"{bucket}/out", status=2)
    assert server.keys(bucket) == []


@pytest.mark.parametrize("below", ["y.pt", "deeper/folder"])
def test_nothing_is_written_below_a_file(run, server, bucket, source, below):
    run("restore", source, f"{bucket}/f.pt")
    before = server.keys(bucket)
    assert f"{bucket}/f.pt is a file" in run("restore", source, f"{bucket}/f.pt/{below}", status=2)
    assert server.keys(bucket) == before


def test_a_refused_part_leaves_nothing(server, bucket, proxy, source):
    proxy.rule = first(1, status(400), when=lambda request: int(request.headers.get("content-length", 0)) > 1 << 20)
    job = start("restore", source, f"{bucket}/out")
    assert "cannot write" in job.communicate()[0]
    assert job.returncode != 0
    assert server.keys(bucket) == []
    assert_tidy(server, bucket)
