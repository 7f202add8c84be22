"""What `convert` writes computes what transformers' model does, and transformers loads what comes back."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from torch.nn import functional

SIZES = {"vocab_size": 50, "hidden_size": 48, "intermediate_size": 40, "num_hidden_layers": 3, "initializer_range": 0.3}
HEADS = {"num_attention_heads": 6, "num_key_value_heads": 2}
FAMILIES = {
    "llama": {"tie_word_embeddings": True},
    "mistral": {},
    "qwen2": {},
    "qwen3": {"head_dim": 12},
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 10},
}
TOKENS = torch.tensor([[3, 14, 15, 9, 26, 5, 35]])


def convert(*words):
    subprocess.run([sys.argv[1], "convert", *words, "--verify"], check=True)


def loaded(folder, dtype="auto"):
    options = {"output_loading_info": True, "experts_implementation": "eager", "dtype": dtype}
    model, report = transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
    assert not any(report.values()), report
    return model


def saved(folder, family):
    config = transformers.AutoConfig.for_model(family, **SIZES, **HEADS, **FAMILIES[family])
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():  # Norms and biases start out all alike.
        parameter.data += torch.randn_like(parameter) / 10
    model.save_pretrained(folder)
    return loaded(folder)


def every_family_comes_back(folder):
    for family in FAMILIES:
        model = saved(folder / family, family)
        wanted = model(TOKENS).logits
        convert(folder / family, folder / f"{family}-megatron", "--as", "megatron", "--mesh", "tp=2")
        convert(folder / f"{family}-megatron", folder / f"{family}-back")
        assert torch.equal(loaded(folder / f"{family}-back")(TOKENS).logits, wanted), family

        # In memory the experts are fused, and a tied head is there twice.
        torch.save({"state_dict": torch.nn.ModuleDict({"module": model}).state_dict()}, folder / f"{family}.pt")
        convert(folder / f"{family}.pt", folder / f"{family}-saved", "--config", folder / family)
        assert torch.equal(loaded(folder / f"{family}-saved")(TOKENS).logits, wanted), family


def logits_in_metas_way(folder):
    """Meta's Llama turns neighbouring pairs of a head's outputs, as complex numbers."""
    params = json.loads((folder / "params.json").read_text())
    weights = torch.load(folder / "consolidated.00.pth")
    size = params["dim"] // params["n_heads"]
    angles = torch.outer(torch.arange(TOKENS.shape[1]), params["rope_theta"] ** -(torch.arange(0, size, 2) / size))

    def norm(x, name):
        return functional.rms_norm(x, [params["dim"]], weights[f"{name}.weight"], params["norm_eps"])

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    def turned(x):
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * torch.exp(1j * angles)).flatten(-2)

    x = weights["tok_embeddings.weight"][TOKENS]
    for layer in (f"layers.{i}" for i in range(params["n_layers"])):
        y = norm(x, f"{layer}.attention_norm")
        q, k, v = (linear(y, f"{layer}.attention.w{part}").unflatten(-1, (-1, size)).transpose(1, 2) for part in "qkv")
        y = functional.scaled_dot_product_attention(turned(q), turned(k), v, is_causal=True, enable_gqa=True)
        x = x + linear(y.transpose(1, 2).flatten(2), f"{layer}.attention.wo")
        y = norm(x, f"{layer}.ffn_norm")
        y = functional.silu(linear(y, f"{layer}.feed_forward.w1")) * linear(y, f"{layer}.feed_forward.w3")
        x = x + linear(y, f"{layer}.feed_forward.w2")
    return linear(norm(x, "norm"), "output")


def metas_layout_gives_the_same_logits(folder):
    wanted = loaded(folder / "llama")(TOKENS).logits
    convert(folder / "llama", folder / "titan", "--as", "torchtitan-fused", "--ranks", "3")
    convert(folder / "titan", folder / "meta", "--as", "meta")
    torch.testing.assert_close(logits_in_metas_way(folder / "meta"), wanted, atol=1e-4, rtol=1e-4)
    (folder / "meta/config.json").unlink()
    convert(folder / "meta", folder / "from-params")
    assert torch.equal(loaded(folder / "from-params")(TOKENS).logits, wanted)


def fewer_layers_load(folder):
    convert(folder / "qwen3", folder / "shorter", "--layers", "0,2", "--dtype", "bf16")
    model, shorter = loaded(folder / "qwen3"), loaded(folder / "shorter")
    assert (len(shorter.model.layers), shorter.dtype) == (2, torch.bfloat16)
    assert torch.equal(shorter.model.layers[1].mlp.up_proj.weight, model.model.layers[2].mlp.up_proj.weight.bfloat16())


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        every_family_comes_back(Path(scratch))
        metas_layout_gives_the_same_logits(Path(scratch))
        fewer_layers_load(Path(scratch))
