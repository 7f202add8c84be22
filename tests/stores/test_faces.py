"""The command line and the server, given addresses: what they show, save and may reach."""

import json
import os
import shutil
import signal
import struct
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from hub import Hub
from web import WebServer

SIZE = 4 * 64 * 64


def write_tensors(file, shapes, value=1.0):
    header, data = {}, b""
    for name, (rows, columns) in shapes.items():
        start, data = len(data), data + struct.pack("<f", value) * rows * columns
        header[name] = {"dtype": "F32", "shape": [rows, columns], "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return file


def write_model(file, value=1.0):
    return write_tensors(file, {"a.weight": (64, 64), "b.weight": (64, 64)}, value)


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    write_model(folder / "model.safetensors")
    factors = {"base_model.model.a.lora_A.weight": (2, 64), "base_model.model.a.lora_B.weight": (64, 2)}
    write_tensors(folder / "lora/adapter_model.safetensors", factors)
    (folder / "lora/adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 2, "lora_alpha": 2}))
    return folder


@pytest.fixture
def hub(use):
    with Hub() as mock:
        use(mock.environment())
        yield mock


@contextmanager
def serving(*words):
    """Gives a function that asks a route of `shardscope serve`, for the status and the answer."""
    command = [os.environ["SHARDSCOPE"], "serve", "--json", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            text = ""
            for line in child.stdout or []:
                text += line
                if line.rstrip().endswith("}"):
                    break
            url = json.loads(text)["url"]

            def ask(route, **given):
                body = json.dumps(given).encode()
                request = urllib.request.Request(f"{url}api/{route}", body, {"Content-Type": "application/json"})
                try:
                    with urllib.request.urlopen(request, timeout=60) as answer:
                        return answer.status, json.load(answer)
                except urllib.error.HTTPError as refusal:
                    return refusal.code, json.load(refusal)

            yield ask
        finally:
            child.send_signal(signal.SIGINT)


@pytest.mark.parametrize("option", ["source", "fallback", "like", "average", "adapter"])
@pytest.mark.parametrize("through_recipe", [False, True])
def test_a_credential_is_used_and_never_shown(run, site, tmp_path, option, through_recipe):
    # A signature covers one file, and an adapter is a folder.
    signature = None if option == "adapter" else "Signature=hushA"
    with WebServer(site, signature=signature, login="hushB:hushC") as web:
        bare = f"{web.url}/{'lora' if option == 'adapter' else 'model.safetensors'}"
        typed = bare.replace("//", "//hushB:hushC@") + (f"?{signature}" if signature else "")
        source = typed if option == "source" else write_model(tmp_path / "own.safetensors")
        rules = [] if option == "source" else [{option: typed}]
        (tmp_path / "given.json").write_text(json.dumps({"rules": rules}))
        words = [f"--recipe={tmp_path}/given.json"] if through_recipe else [f"--{option}={typed}" for _ in rules]
        job = ["restore", source, tmp_path / "out", *words]
        saved = {name: tmp_path / name for name in ("save-plan", "save-recipe", "report")}

        texts = [run(*job, "--dry-run", *(f"--{name}={file}" for name, file in saved.items())), run(*job, "--json")]
        texts += [run(*job, status=2), run("ls", tmp_path / "out", "--json")]
        texts += [file.read_text(errors="replace") for file in [*saved.values(), *(tmp_path / "out").iterdir()]]
    assert bare in saved["save-plan"].read_text()
    assert [text for text in texts if "hush" in text] == []


def test_no_error_shows_a_credential(run, site):
    with WebServer(site, signature="Signature=right") as web:
        typed = f"{web.url}/model.safetensors?Signature=hush"
        for words in (["ls", typed], ["latest", typed], ["check", typed], ["verify", typed, typed], [typed]):
            text = run(*words, status=2)
            assert web.url in text
            assert "hush" not in text


def test_the_plan_counts_only_what_crosses_the_network(run, site, bucket, tmp_path):
    def counted(*words):
        plan = json.loads(run("restore", *words, "--dry-run", "--json"))
        return plan["download_bytes"], plan["upload_bytes"]

    own, out = write_model(tmp_path / "own.safetensors"), tmp_path / "out"
    part = write_tensors(tmp_path / "part.safetensors", {"a.weight": (64, 64)})
    with WebServer(site) as web:
        far = f"{web.url}/model.safetensors"
        assert counted(own, out) == (0, 0)
        assert counted(own, out, "--like", far) == (0, 0)
        assert counted(far, out, "--skip", "a.weight") == (SIZE, 0)
        assert counted(part, out, "--like", own, "--fallback", far) == (SIZE, 0)
        assert counted(own, out, "--average", far) == (2 * SIZE, 0)
        assert counted(own, out, "--adapter", f"{web.url}/lora") == (2 * 4 * 2 * 64, 0)
        assert counted(far, f"{bucket}/out", "--dtype", "bf16") == (2 * SIZE, SIZE)
        assert "downloads 32 KiB · uploads 32 KiB" in run("restore", far, f"{bucket}/out", "--dry-run")
    assert "downloads" not in run("restore", own, out, "--dry-run")


def test_a_plan_keeps_its_commit_and_a_recipe_its_branch(run, hub, bucket, tmp_path):
    old, new = (write_model(tmp_path / f"{value}/model.safetensors", value) for value in (1.0, 2.0))
    part = write_tensors(tmp_path / "part.safetensors", {"a.weight": (64, 64)})
    plan, recipe = tmp_path / "plan.json", tmp_path / "recipe.json"
    hub.commit("owner/tiny", old.parent)
    rules = ["--like", "hf://owner/tiny", "--fallback", "hf://owner/tiny"]
    run("restore", part, f"{bucket}/planned", *rules, "--dry-run", "--save-plan", plan, "--save-recipe", recipe)
    hub.commit("owner/tiny", new.parent)

    run("run", plan)
    run("diff", f"{bucket}/planned", old)
    run("restore", part, f"{bucket}/repeated", "--recipe", recipe)
    run("diff", f"{bucket}/repeated", new, "b.weight")


@pytest.mark.parametrize("words", [[], ["--config", "hf://owner/tiny"]])
def test_a_conversion_takes_all_from_the_commit_that_it_opened(run, use, tmp_path, words):
    class Restless(Hub):
        """The branch moves on as soon as it has been asked about."""

        def reply(self, request):
            answer = super().reply(request)
            self.repositories["owner/tiny"].refs["main"] = later
            return answer

    step = Path(__file__).parents[1] / "fixtures/steps/trainer/checkpoint-2"
    for name in ("opened", "later"):
        (tmp_path / name).mkdir()
        shutil.copy(step / "model.safetensors", tmp_path / name)
        config = json.loads((step / "config.json").read_text()) | {"commit": name}
        (tmp_path / name / "config.json").write_text(json.dumps(config))
        (tmp_path / name / "tokenizer.json").write_text(json.dumps({"commit": name}))
    with Restless() as hub:
        use(hub.environment())
        later = hub.commit("owner/tiny", tmp_path / "later")
        hub.commit("owner/tiny", tmp_path / "opened")
        run("convert", "hf://owner/tiny", tmp_path / "out", *words)
        assert [request.target for request in hub.requests if later in request.target] == []
    for name in ("config.json", "tokenizer.json"):
        assert json.loads((tmp_path / "out" / name).read_text())["commit"] == "opened"


def test_the_page_runs_a_job_into_a_bucket(run, bucket, tmp_path):
    source = write_model(tmp_path / "model.safetensors")
    with serving(source, "--output-dir", f"{bucket}/results") as ask:
        assert ask("job", name="../out", revision=0)[0] == 403
        assert "uploads 32 KiB" in json.dumps(ask("job", name="out", revision=0, dry_run=True)[1])
        assert ask("job", name="out", revision=0)[0] == 200
        while (task := ask("pulse")[1]["tasks"][0])["state"] == "running":
            time.sleep(0.05)
        assert task["state"] == "done", task
    run("diff", source, f"{bucket}/results/out")


def test_every_command_takes_an_address(run, bucket):
    step = f"{bucket}/run/step-1"
    run("demo", step, "--id-table")
    assert run("latest", f"{bucket}/run").splitlines()[0] == step
    leaves = json.loads(run("ls", step, "--json"))["leaves"]
    assert run("cat", step, leaves[0]["path"])
    for command in ("stats", "verify", "ids"):
        assert json.loads(run(command, step, "--json"))
    assert "check the address" in run("ls", f"{bucket}/absent", status=2)


def test_the_page_reaches_only_the_addresses_that_are_served(hub, site, bucket, server, tmp_path):
    write_model(tmp_path / "tiny/model.safetensors")
    (tmp_path / "tiny/config.json").write_text("{}")
    commit = hub.commit("owner/tiny", tmp_path / "tiny")
    hub.commit("owner/other", tmp_path / "tiny")
    for step in (1, 2):
        write_model(tmp_path / f"run/step-{step}/model.safetensors")
    hub.commit("owner/run", tmp_path / "run")
    with WebServer(site, signature="Signature=hush") as web:
        signed = f"{web.url}/model.safetensors?Signature=hush"
        with serving("hf://owner/tiny", signed, "hf://owner/run", "--output-dir", f"{bucket}/results") as ask:
            about = ask("about")[1]
            assert [each["label"] for each in about["checkpoints"]] == ["tiny", "model.safetensors", "run"]
            assert "hush" not in json.dumps([about, ask("source", checkpoint=1), ask("recipe", checkpoint=1)])
            assert f" {bucket}/results/tiny-restored" in ask("recipe")[1]["command"]
            for address, number in [("hf://owner/tiny/", 0), (about["checkpoints"][0]["location"], 0), (signed, 1)]:
                assert ask("address", address=address) == (200, {"checkpoint": number})
            assert commit in about["checkpoints"][0]["location"]
            earlier = ask("address", address="hf://owner/run/step-1")[1]
            assert "/step-1" in ask("source", **earlier)[1]["location"]

            hub.clear()
            web.clear()
            unserved = ["hf://owner/other", "hf://owner/tiny/../other", "hf://owner/tiny@main", str(site)]
            for address in [*unserved, f"{web.url}/lora?Signature=hush", f"{web.url}/model.safetensors/../lora"]:
                status, answer = ask("address", address=address)
                assert status == 403
                assert "is not served" in json.dumps(answer)
                assert "hush" not in json.dumps(answer)
            assert not hub.requests
            assert not web.requests
    assert server.keys(bucket) == []
