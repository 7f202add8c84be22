"""What is fetched from a bucket, in how many requests, and what comes of it."""

import json
import shutil
import subprocess
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faults import Fault, first
from reading import (
    FIXTURES,
    KIB,
    MIB,
    PAGE,
    Rounds,
    assert_holds,
    command,
    data_requests,
    encoded,
    is_data,
    save,
    span,
    tensors,
)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.safetensors"


@pytest.mark.parametrize("name", ["a b", "a+b", "café ☕", "50%25 off", "what?#&=", "<'\">"])
def test_awkward_keys(server, bucket, run, out, name):
    state = tensors(2, 64)
    server.put(f"{bucket}/{name}/{name}.safetensors", encoded(state))
    run("restore", f"{bucket}/{name}", out)
    assert_holds(out, state)


def test_a_listing_of_several_pages(server, bucket, proxy, run, out):
    state = tensors(12, 64)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: server.put(f"{bucket}/m/log-{i}.txt", b"x"), range(1010)))
    files = {name: f"model-{i + 1:05}-of-00012.safetensors" for i, name in enumerate(state)}
    for name, file in files.items():
        server.put(f"{bucket}/m/{file}", encoded({name: state[name]}))
    server.put(f"{bucket}/m/model.safetensors.index.json", json.dumps({"weight_map": files}).encode())
    for source in ("m", "m/model.safetensors.index.json"):
        proxy.clear()
        run("restore", f"{bucket}/{source}", out, "--overwrite")
        assert_holds(out, state)
        assert any({"continuation-token", "pageToken"} & request.query.keys() for request in proxy.requests)


def test_what_is_not_there(server, bucket, run):
    server.put(f"{bucket}/step-10/model.safetensors", encoded(tensors(1, 64)))
    assert f"{bucket}/step-1 does not exist" in run("ls", f"{bucket}/step-1", status=2)
    assert "no such bucket" in run("ls", f"{bucket}-other/a", status=2)
    assert "names no bucket" in run("ls", f"{server.scheme}:///a", status=2)


def test_markers_of_folders_are_passed_over(server, bucket, run, out):
    state = tensors(2, 64)
    server.put(f"{bucket}/run/", b"")
    server.put(f"{bucket}/run/step-2/", b"")
    server.put(f"{bucket}/run/step-2/model.safetensors", encoded(state))
    run("restore", f"{bucket}/run/", out)
    assert_holds(out, state)


@pytest.mark.parametrize(
    "form", [["safetensors"], ["torch"], ["npz"], ["orbax"], ["dcp", "--ranks", 2], ["hdf5", "--ranks", 2]], ids=str
)
def test_a_placeholder_is_never_fetched(server, bucket, proxy, run, tmp_path, out, form):
    state = tensors(6, 512 * KIB)
    name = {"safetensors": "m.safetensors", "torch": "m.pt", "npz": "m.npz"}.get(form[0], "m")
    saved = tmp_path / "saved"
    saved.mkdir()
    verb = "reshard" if "--ranks" in form else "restore"
    run(verb, save(state, tmp_path / "in.safetensors"), saved / name, "--to", *form)
    server.upload(saved, f"{bucket}/c")
    run("ls", f"{bucket}/c/{name}")
    assert proxy.bytes_down < 128 * KIB

    proxy.clear()
    run("restore", f"{bucket}/c/{name}", out, "--only", "t1", "--only", "t4")
    assert_holds(out, {"t1": state["t1"], "t4": state["t4"]})
    assert proxy.bytes_down < MIB + 128 * KIB
    # Each half of a skipped tensor is one shard or part of one. Only its ends may share a page with a header.
    halves = [half.tobytes() for name in ("t0", "t2", "t3", "t5") for half in np.split(state[name], 2)]
    found = 0
    for file in filter(lambda path: path.is_file(), saved.rglob("*")):
        data = file.read_bytes()
        asked = [span(request) for request in proxy.requests if request.path.endswith(str(file.relative_to(saved)))]
        for half in halves:
            # A compressor's frames may interrupt the bytes, so each piece is looked for by itself.
            for at in range(2 * PAGE, len(half) - 2 * PAGE, 8 * PAGE):
                if (place := data.find(half[at : at + 16])) >= 0:
                    found += 1
                    assert not any(place in each for each in asked)
    assert found > 0 or form == ["orbax"]


def test_near_ranges_share_requests(server, bucket, proxy, run, out):
    state = tensors(300, 4 * KIB)
    server.put(f"{bucket}/m.safetensors", encoded(state))
    run("restore", f"{bucket}/m.safetensors", out)
    assert_holds(out, state)
    assert len(proxy.requests) < 20
    assert proxy.bytes_down < 1.1 * len(encoded(state))


def test_one_thread_keeps_many_requests_in_flight(server, bucket, proxy, run, out):
    state = tensors(48, 64 * KIB)
    server.put(f"{bucket}/m.safetensors", encoded(state))
    proxy.latency = 0.2
    run("restore", f"{bucket}/m.safetensors", out, "--threads", 1, *(f"--skip={name}" for name in list(state)[1::2]))
    assert_holds(out, dict(list(state.items())[::2]))
    assert proxy.most_in_flight >= 16


def test_what_is_fetched_ahead_stays_within_the_memory(server, bucket, proxy, run, out):
    state = tensors(32, 512 * KIB)
    server.put(f"{bucket}/m.safetensors", encoded(state))
    ahead = []

    def hold_back(_):
        # With one thread nothing is written until this is answered, so all that is asked for meanwhile is held.
        time.sleep(1)
        ahead.append(sum(len(span(each)) for each in proxy.requests if is_data(each)))

    proxy.rule = first(1, Fault(before=hold_back), when=lambda request: is_data(request) and span(request)[0] < 8 * KIB)
    run("restore", f"{bucket}/m.safetensors", out, "--threads", 1, "--memory", "4MiB")
    assert_holds(out, state)
    assert 512 * KIB < ahead[0] <= 4 * MIB
    assert sum(len(span(request)) for request in data_requests(proxy)) < 17 * MIB


@pytest.mark.parametrize("ignores_conditions", [False, True])
@pytest.mark.parametrize("change", ["replaced", "removed"])
@pytest.mark.parametrize("verb", ["restore", "stats"])
def test_a_source_that_changes_is_an_error(server, bucket, proxy, run, out, verb, change, ignores_conditions):
    address = f"{bucket}/m.safetensors"
    server.put(address, encoded(tensors(2, 64 * KIB)))

    def change_it(_):
        server.put(address, encoded(tensors(2, 64 * KIB, seed=1))) if change == "replaced" else server.remove(address)

    fault = Fault(before=change_it, drop_conditions=ignores_conditions)
    proxy.rule = lambda request: fault if is_data(request) else None
    assert "has changed or gone" in run(verb, address, *[out] * (verb == "restore"), status=2)
    assert not out.exists()


@pytest.mark.parametrize("kind", ["tar", "stored.zip", "deflated.zip"])
def test_archives(server, bucket, proxy, run, tmp_path, out, kind):
    state = tensors(4, 256 * KIB)
    member, archive = save(state, tmp_path / "model.safetensors"), tmp_path / f"a.{kind}"
    if kind == "tar":
        with tarfile.open(archive, "w") as tar:
            tar.add(member, "inner/model.safetensors")
    else:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_STORED if "stored" in kind else zipfile.ZIP_DEFLATED) as file:
            file.write(member, "inner/model.safetensors")
    server.upload(archive, f"{bucket}/{archive.name}")
    for within in ("", "/inner/model.safetensors"):
        proxy.clear()
        run("restore", f"{bucket}/{archive.name}{within}", out, "--only", "t2", "--overwrite")
        assert_holds(out, {"t2": state["t2"]})
        # A zip's checksum covers its whole member, which is therefore read once.
        assert proxy.bytes_down < (256 * KIB if kind == "tar" else MIB) + 64 * KIB


def test_a_fallback_and_a_target_tree(server, bucket, run, out):
    old, new = tensors(2, 64), tensors(3, 64, seed=1)
    server.put(f"{bucket}/old.safetensors", encoded(old))
    server.put(f"{bucket}/new.safetensors", encoded(new))
    wanted = f"{bucket}/new.safetensors"
    run("restore", f"{bucket}/old.safetensors", out, "--like", wanted, "--fallback", wanted)
    assert_holds(out, new | old)


def test_an_average(server, bucket, run, tmp_path, out):
    for step in (1, 2, 6):
        server.put(f"{bucket}/run/step-{step}/model.safetensors", encoded({"w": np.full(4, step, np.float32)}))
    run("restore", f"{bucket}/run/step-6", out, "--average", f"{bucket}/run/step-1")
    assert_holds(out, {"w": np.full(4, 3.5, np.float32)})
    run("restore", f"{bucket}/run", tmp_path / "last.safetensors", "--last", 2)
    assert_holds(tmp_path / "last.safetensors", {"w": np.full(4, 4, np.float32)})
    assert run("latest", f"{bucket}/run").splitlines()[0] == f"{bucket}/run/step-6"


def test_an_adapter(server, bucket, run, out):
    weight, down, up = (np.arange(np.prod(s), dtype=np.float32).reshape(s) for s in [(3, 4), (2, 4), (3, 2)])
    server.put(f"{bucket}/base/model.safetensors", encoded({"proj.weight": weight}))
    lora = {"base_model.model.proj.lora_A.weight": down, "base_model.model.proj.lora_B.weight": up}
    server.put(f"{bucket}/lora/adapter_model.safetensors", encoded(lora))
    server.put(f"{bucket}/lora/adapter_config.json", b'{"peft_type": "LORA", "r": 2, "lora_alpha": 4}')
    run("restore", f"{bucket}/base", out, "--adapter", f"{bucket}/lora")
    assert_holds(out, {"proj.weight": weight + 2 * up @ down})


def test_dequantising(server, bucket, run, out):
    one, two = 0x38, 0x40
    state = {
        "proj.weight": np.array([[one, two, one, two]] * 2, np.int8),
        "proj.weight_scale_inv": np.array([[3, 5]], np.float32),
    }
    config = {"model_type": "llama", "quantization_config": {"quant_method": "fp8", "weight_block_size": [2, 2]}}
    server.put(f"{bucket}/m/model.safetensors", encoded(state))
    server.put(f"{bucket}/m/config.json", json.dumps(config).encode())
    run("restore", f"{bucket}/m", out, "--dequantize", "float32")
    assert_holds(out, {"proj.weight": np.array([[3, 6, 5, 10]] * 2, np.float32)})


@pytest.mark.parametrize("name", sorted(folder.name for folder in (FIXTURES / "steps").iterdir()))
def test_a_whole_step(server, bucket, run, name):
    server.upload(FIXTURES / "steps" / name, f"{bucket}/{name}")
    start = max(path.name for path in (FIXTURES / "steps" / name).iterdir() if path.suffix != ".txt")
    local, distant = (
        json.loads(run("ls", f"{top}/{name}/{start}", "--step", "--json")) for top in (FIXTURES / "steps", bucket)
    )
    assert distant["leaves"] == local["leaves"] != []
    assert "Same" in run("diff", FIXTURES / "steps" / name / start, f"{bucket}/{name}/{start}", "--step")


def test_hdf5_is_said_to_be_fetched_whole(server, bucket, run):
    folder = FIXTURES / "keras/sharded"
    start = json.loads((folder / "expected.json").read_text())["open"]
    server.upload(folder, f"{bucket}/k")
    assert run("ls", f"{bucket}/k/{start}").count("was downloaded") == 1
    assert "was downloaded" not in run("ls", folder / start)


def many_members(save_all):
    def write(folder):
        save_all(folder / "m.npz", **tensors(48, 32 * KIB))
        return "m.npz"

    return write


def many_ranks(folder):
    for rank in range(48):
        save(tensors(1, 64, rank), folder / f"m/rank_{rank}.safetensors")
    return "m"


def many_steps(folder):
    for step in range(48):
        save(tensors(1, 64), folder / f"m/step-{step}/model.safetensors")
    return "m"


def many_folders_above(folder):
    deep = "/".join("abcdefghijklmnopqrstuvwx")
    shutil.copytree(FIXTURES / "flax/sharded/model", folder / deep)
    return deep


def many_snapshot_folders(folder):
    manifest = {}
    for name, array in tensors(48, 64).items():
        (folder / f"m/0/{name}").mkdir(parents=True)
        (folder / f"m/0/{name}/w").write_bytes(array.tobytes())
        manifest[f"0/{name}"] = {"type": "dict", "keys": ["w"]}
        entry = {"type": "Tensor", "location": f"0/{name}/w", "serializer": "buffer_protocol", "replicated": False}
        manifest[f"0/{name}/w"] = entry | {"dtype": "torch.float32", "shape": [16]}
    (folder / "m/.snapshot_metadata").write_text(json.dumps({"version": "0.1", "world_size": 1, "manifest": manifest}))
    return "m"


def many_written(*options):
    def write(folder):
        source = save(tensors(24, 192), folder / "in.safetensors")
        verb = "reshard" if "--ranks" in options else "restore"
        subprocess.run(command(verb, source, folder / "m", *options), check=True, capture_output=True)
        return "m"

    return write


MANY = {
    "npz": many_members(np.savez),
    "compressed npz": many_members(np.savez_compressed),
    "rank files": many_ranks,
    "steps": many_steps,
    "folders above": many_folders_above,
    "snapshot": many_snapshot_folders,
    "safetensors": many_written("--to", "safetensors", "--max-shard-size", "200B"),
    "dcp": many_written("--to", "dcp", "--ranks", 48),
    "torch ranks": many_written("--to", "torch", "--ranks", 48),
    "orbax": many_written("--to", "orbax"),
}


@pytest.mark.parametrize("server", ["gcs"], indirect=True)
@pytest.mark.parametrize("kind", MANY)
def test_round_trips_do_not_grow_with_the_number_of_parts(server, bucket, proxy, run, tmp_path, kind):
    start = MANY[kind](tmp_path)
    server.upload(tmp_path, bucket)
    proxy.latency, proxy.rule = 0.1, Rounds()
    found, expected = (json.loads(run("ls", f"{top}/{start}", "--json")) for top in (bucket, tmp_path))
    assert found["leaves"] == expected["leaves"] != []
    assert proxy.rule.count <= 16
    assert proxy.bytes_down < 600 * KIB


@pytest.mark.parametrize("server", ["gcs"], indirect=True)
def test_the_ranks_of_deepspeed_are_opened_together(server, bucket, proxy, run):
    server.upload(FIXTURES / "deepspeed/stage3_bf16/run/global_step2", f"{bucket}/tag")
    proxy.latency = 0.1
    run("ls", f"{bucket}/tag")
    ranks = [request.path.split("zero_pp_rank_")[1][0] for request in proxy.requests if "optim_states" in request.path]
    assert sorted(ranks[:3]) == ["0", "1", "2"]
