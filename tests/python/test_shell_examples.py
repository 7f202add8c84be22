"""Every block of shardscope commands in the manual runs as written, on small stand-ins for the paths that it names."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from small_llama import write_llama

import shardscope

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The server does not end by itself; tests/web runs it.
BLOCKS = [
    pytest.param(re.sub(r"(?m)^shardscope serve .*", "shardscope serve --help", block), id=f"{page.stem}-{i}")
    for page in PAGES
    for i, block in enumerate(re.findall(r"```sh\n(shardscope .*?)```", page.read_text(), re.DOTALL))
]


def ones(*shape):
    return np.ones(shape, np.float32)


def shell(script):
    search = f"{Path(os.environ['SHARDSCOPE']).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": search}
    return subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, check=False)


def make_stand_ins(block):
    shardscope.save({"embeddings.word_embeddings": ones(8, 2), "pooler": ones(3), "layer": ones(5)}, "backbone")
    fresh = {"bert.embeddings.word_embeddings": ones(10, 2), "bert.pooler": ones(3), "bert.layer": ones(5)}
    shardscope.save({**fresh, "classifier": ones(2, 2)}, "fresh-classifier")
    shardscope.save({"body": ones(2), "head": ones(3)}, "A")
    shardscope.save({"classifier": ones(4)}, "B")
    state = {"_sampler_iter_state": {"samples_yielded": 2}, "_num_yielded": 1, "dataset_state": None}
    Path("saved").mkdir()
    for rank in range(4):
        shardscope.save({"data": state}, f"state-{rank}")
        assert shell(f"shardscope restore state-{rank} saved/rank{rank}.pt --to torch").returncode == 0
    shutil.copytree(ROOT / "tests/fixtures/ranks/llama2/model", "llama-2-13b")
    shutil.copytree(ROOT / "tests/fixtures/steps/trainer", "output")
    shutil.copytree(ROOT / "tests/fixtures/steps/verl", "verl-run")

    script = ["shardscope demo run/step-900", "cp -r run/step-900 step-800", "mkdir runs", "cp -r run runs/7b"]
    if "demo step-900" not in block:
        script.append("cp -r run/step-900 step-900")
    if "shardscope convert" in block or "--preset pipeline" in block:
        write_llama(Path("base"))
        shardscope.convert("base", "megatron-run", "megatron")
        shardscope.convert("base", "titan/step-500", "torchtitan")
    if "--adapter" in block:
        layer = "base_model.model.model.layers.0.self_attn.q_proj"
        shardscope.save({f"{layer}.lora_A.weight": ones(2, 8), f"{layer}.lora_B.weight": ones(8, 2)}, "factors")
        shardscope.reshard("factors", "lora", to="safetensors")
        Path("lora/adapter_config.json").write_text('{"peft_type": "LORA"}')
        for step in range(3):
            shutil.copytree("base", f"finetune/checkpoint-{step}")
    if "model-fp8" in block:
        shutil.copy(ROOT / "tests/fixtures/gguf/types/model.gguf", "model.gguf")
        write_llama(Path("original"))
        shardscope.convert("original", "model-fp8", quantize="fp8:2x2")
        shardscope.convert("model-fp8", "model", dequantize="float32")
    if "--merge" in block:
        shardscope.save({"up.weight": ones(4, 2), "down.weight": ones(2, 4), "norm": ones(2)}, "piece")
        script += [f"shardscope restore piece model/rank{rank}.pt --to torch" for rank in (0, 1)]
    if "export.json" in block:
        script.append("shardscope reshard step-900 on-3 --ranks 3")
        script.append("shardscope restore step-900 model --root model --to safetensors --save-recipe export.json")
    assert shell("\n".join(script)).returncode == 0


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block_of_commands_runs(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_stand_ins(block)
    for line in re.split(r"(?<!\\)\n(?!#)", block.strip()):
        done = shell(line)
        suggestion = re.search(r"# (suggestion: --rename \S+)", line)
        assert done.returncode == (1 if suggestion else 0), f"{line}\n{done.stderr}"
        assert not suggestion or suggestion[1] in done.stderr


def test_the_recipe_for_a_scanned_flax_model_unstacks_and_transposes(command, tmp_path):
    recipe = re.search(r"```json\n(.*?)```", (ROOT / "docs/changed-models.md").read_text(), re.DOTALL)[1]
    (tmp_path / "recipe.json").write_text(recipe)
    layers = {"dense": {"kernel": ones(2, 3, 4)}, "norm": {"scale": ones(2, 4)}}
    shardscope.save({"params": {"layers": layers}}, tmp_path / "flax")
    command("restore", tmp_path / "flax", tmp_path / "out.pt", "--recipe", tmp_path / "recipe.json")
    leaves = json.loads(command("ls", tmp_path / "out.pt", "--json"))["leaves"]
    assert {leaf["path"]: leaf["shape"] for leaf in leaves} == {
        f"layers.{i}.{name}.weight": shape for i in (0, 1) for name, shape in [("dense", [4, 3]), ("norm", [4])]
    }
