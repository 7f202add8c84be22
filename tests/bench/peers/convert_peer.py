"""The frameworks' way to Hugging Face: load all, convert, `save_pretrained`. `LAYOUT SOURCE OUT` prints its time."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
import transformers

METAS_NAMES = {
    "tok_embeddings": "embed_tokens",
    "attention.wq": "self_attn.q_proj",
    "attention.wk": "self_attn.k_proj",
    "attention.wv": "self_attn.v_proj",
    "attention.wo": "self_attn.o_proj",
    "feed_forward.w1": "mlp.gate_proj",
    "feed_forward.w3": "mlp.up_proj",
    "feed_forward.w2": "mlp.down_proj",
    "attention_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
}


def generate(folder):
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 21, "vocab_size": 36000}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=32, num_key_value_heads=4)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for parameter in model.to_empty(device="cpu").parameters():
        parameter.data.view(torch.int16).random_(0, 1 << 14)
    model.save_pretrained(folder)


def load(folder):
    stored = dcp.FileSystemReader(folder).read_metadata().state_dict_metadata
    tensors = {name: item for name, item in stored.items() if hasattr(item, "size")}
    state = {name: torch.empty(item.size, dtype=item.properties.dtype) for name, item in tensors.items()}
    dcp.load(state, checkpoint_id=folder, no_dist=True)
    return state


def torchtitan(source, config):
    for name, tensor in load(source).items():
        if ".wq." in name or ".wk." in name:
            tensor = tensor.view(-1, config.head_dim // 2, 2, config.hidden_size).transpose(1, 2).reshape(tensor.shape)
        for theirs, ours in METAS_NAMES.items():
            name = name.replace(theirs, ours)
        yield "lm_head.weight" if name == "output.weight" else f"model.{name}", tensor


def megatron(source, config):
    state = load(source / "release")
    yield "model.embed_tokens.weight", state["embedding.word_embeddings.weight"]
    yield "model.norm.weight", state["decoder.final_layernorm.weight"]
    yield "lm_head.weight", state["output_layer.weight"]
    groups, size = config.num_key_value_heads, config.head_dim
    for layer in range(config.num_hidden_layers):
        own = {name[len("decoder.layers.") :]: tensor[layer] for name, tensor in state.items() if ".layers." in name}
        grouped = own["self_attention.linear_qkv.weight"].unflatten(0, (groups, -1))
        parts = [part.flatten(0, 1) for part in grouped.split([grouped.shape[1] - 2 * size, size, size], 1)]
        parts += [own["self_attention.linear_proj.weight"], *own["mlp.linear_fc1.weight"].chunk(2)]
        parts += [own["mlp.linear_fc2.weight"], own["self_attention.linear_qkv.layer_norm_weight"]]
        parts += [own["mlp.linear_fc1.layer_norm_weight"]]
        for name, tensor in zip(list(METAS_NAMES.values())[1:], parts, strict=True):
            yield f"model.layers.{layer}.{name}.weight", tensor.clone()


def convert(layout, source, out):
    config = transformers.AutoConfig.from_pretrained(source)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    start = time.perf_counter()
    model.load_state_dict(dict({"megatron": megatron, "torchtitan": torchtitan}[layout](source, config)), assign=True)
    model.save_pretrained(out)
    for path in [*out.iterdir(), out]:
        os.fsync(os.open(path, os.O_RDONLY))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(sys.argv[2])
    else:
        convert(sys.argv[1], *map(Path, sys.argv[2:]))
