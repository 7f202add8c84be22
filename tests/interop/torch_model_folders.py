"""PEFT, diffusers and transformers load a folder that went through shardscope as they load the one that they saved."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

scratch = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=scratch.name)  # The libraries read these when they are imported.

import diffusers  # noqa: E402
import peft  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

TOKENS = torch.tensor([[1, 5, 2, 7]])
REMOTE_CODE = {
    "scale.py": "FACTOR = 3\n",
    "modeling_own.py": """import transformers
from .scale import FACTOR

class OwnModel(transformers.GPT2LMHeadModel):
    factor = FACTOR
""",
}


def convert(source: Path, name: str, *options: str) -> Path:
    """Twice, so that the folder is also one that may be overwritten."""
    destination = source.with_name(name)
    command = [sys.argv[1], "restore", source, destination, "--to", "safetensors", "--verify", "--overwrite", *options]
    for _ in range(2):
        subprocess.run(command, check=True)
    return destination


def tiny_gpt2() -> transformers.GPT2LMHeadModel:
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    return transformers.GPT2LMHeadModel(config).eval()


def peft_loads_an_adapter(folder: Path) -> None:
    config = peft.LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False)
    model = peft.get_peft_model(tiny_gpt2(), config).eval()
    wanted = model(TOKENS).logits
    assert not torch.equal(wanted, tiny_gpt2()(TOKENS).logits)
    model.save_pretrained(folder / "adapter", safe_serialization=False)
    written = convert(folder / "adapter", "adapter-out", "--max-shard-size", "16")
    assert torch.equal(peft.PeftModel.from_pretrained(tiny_gpt2(), written)(TOKENS).logits, wanted)


def diffusers_loads_a_model_and_its_variant(folder: Path) -> None:
    model = diffusers.UNet2DModel(
        sample_size=4,
        block_out_channels=(4,),
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=2,
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
    )
    for variant, saved_size, written_size in [(None, "2KB", "1GB"), ("ema", "2KB", "3KB"), ("fp16", "1GB", "1GB")]:
        model.save_pretrained(folder / f"unet-{variant}", variant=variant, max_shard_size=saved_size)
        options = "--cast", "*=float16", "--max-shard-size", written_size
        written = convert(folder / f"unet-{variant}", f"unet-{variant}-out", *options)
        loaded = diffusers.UNet2DModel.from_pretrained(written, variant=variant).state_dict()
        for name, tensor in model.state_dict().items():
            assert torch.equal(loaded[name].float(), tensor.half().float()), name


def require_same_logits(folder: Path, **options: object) -> transformers.PreTrainedModel:
    loaded, report = transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(report.values()), report
    assert torch.equal(loaded(TOKENS).logits, tiny_gpt2()(TOKENS).logits)
    return loaded


def transformers_loads_templates_variants_and_code(folder: Path) -> None:
    source = folder / "chat"
    tiny_gpt2().save_pretrained(source, variant="ema", max_shard_size="2KB")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "hello": 1}, unk_token="?"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    tokenizer.chat_template = {"default": "{{ messages[0].content }}", "tool_use": "tools: {{ messages[0].content }}"}
    tokenizer.save_pretrained(source)
    for name, code in REMOTE_CODE.items():
        (source / name).write_text(code)
    config = json.loads((source / "config.json").read_text())
    config["auto_map"] = {"AutoModelForCausalLM": "modeling_own.OwnModel"}
    (source / "config.json").write_text(json.dumps(config))

    written = convert(source, "chat-out", "--max-shard-size", "3KB")
    assert require_same_logits(written, variant="ema", trust_remote_code=True).factor == 3
    loaded = transformers.AutoTokenizer.from_pretrained(written)
    chat = [{"role": "user", "content": "hello"}]
    assert loaded.apply_chat_template(chat, chat_template="tool_use", tokenize=False) == "tools: hello"


def transformers_follows_the_name_in_the_config(folder: Path) -> None:
    source = folder / "named"
    tiny_gpt2().save_pretrained(source)
    (source / "model.safetensors").rename(source / "weights.safetensors")
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(json.dumps(config | {"transformers_weights": "weights.safetensors"}))
    for size in ("1GB", "2KB"):
        require_same_logits(convert(source, f"named-{size}", "--max-shard-size", size))


with scratch:
    peft_loads_an_adapter(Path(scratch.name))
    diffusers_loads_a_model_and_its_variant(Path(scratch.name))
    transformers_loads_templates_variants_and_code(Path(scratch.name))
    transformers_follows_the_name_in_the_config(Path(scratch.name))
