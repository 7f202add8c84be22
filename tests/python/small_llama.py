"""A Hugging Face folder of a Llama, with two layers and two heads."""

import json

import numpy as np

import shardscope


def write_llama(folder):
    shapes = {"model.embed_tokens": (10, 8), "model.norm": (8,), "lm_head": (10, 8)}
    parts = {f"self_attn.{name}_proj": (8, 8) for name in "qkvo"}
    parts |= {"mlp.gate_proj": (6, 8), "mlp.up_proj": (6, 8), "mlp.down_proj": (8, 6)}
    parts |= {"input_layernorm": (8,), "post_attention_layernorm": (8,)}
    shapes |= {f"model.layers.{layer}.{part}": shape for layer in range(2) for part, shape in parts.items()}
    random = np.random.default_rng(0)
    weights = {f"{name}.weight": random.random(shape, np.float32) for name, shape in shapes.items()}
    shardscope.save(weights, f"{folder}-native")
    shardscope.reshard(f"{folder}-native", folder, to="safetensors")
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": 2, "hidden_size": 8}
    config |= {"num_attention_heads": 2, "intermediate_size": 6, "vocab_size": 10}
    (folder / "config.json").write_text(json.dumps(config))
    return weights
