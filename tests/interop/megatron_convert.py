"""Megatron-Core, on two tensor-parallel processes, loads what `convert` writes and gives transformers' logits.

    megatron_convert.py SHARDSCOPE [MODEL RANKS]   tries a Hugging Face folder in place of the small models
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ["TORCHDYNAMO_DISABLE"] = "1"

import torch
import torch.distributed as dist
from megatron.core import dist_checkpointing, parallel_state, tensor_parallel
from megatron.core.models.gpt import GPTModel
from megatron.core.models.gpt.gpt_layer_specs import get_gpt_layer_local_spec
from megatron.core.transformer import TransformerConfig
from torch_convert import TOKENS, loaded, saved


def pretend_the_cpu_is_a_gpu():
    vars(torch.cuda).update(current_device=lambda: "cpu", synchronize=lambda *_: None)
    torch.Tensor.cuda = lambda self, *_, **__: self
    tensor_parallel.get_cuda_rng_tracker = lambda: mock.Mock(fork=contextlib.nullcontext)


def megatron_model(config, ranks):
    settings = TransformerConfig(
        num_layers=config["num_hidden_layers"],
        hidden_size=config["hidden_size"],
        ffn_hidden_size=config["intermediate_size"],
        num_attention_heads=config["num_attention_heads"],
        num_query_groups=config["num_key_value_heads"],
        kv_channels=config.get("head_dim"),
        layernorm_epsilon=config["rms_norm_eps"],
        qk_layernorm=config["model_type"] == "qwen3",
        add_qkv_bias=config["model_type"] == "qwen2",
        normalization="RMSNorm",
        gated_linear_unit=True,
        activation_func=torch.nn.functional.silu,
        add_bias_linear=False,
        tensor_model_parallel_size=ranks,
        use_cpu_initialization=True,
    )
    return GPTModel(
        settings,
        get_gpt_layer_local_spec(normalization="RMSNorm", qk_layernorm=settings.qk_layernorm),
        vocab_size=-(-config["vocab_size"] // (128 * ranks)) * 128 * ranks,
        max_sequence_length=TOKENS.shape[1],
        position_embedding_type="rope",
        rotary_base=config["rope_theta"],
        share_embeddings_and_output_weights=config["tie_word_embeddings"],
        parallel_output=False,
    ).eval()


def compare(rank, ranks, folder, cases):
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=ranks)
    pretend_the_cpu_is_a_gpu()
    parallel_state.initialize_model_parallel(ranks)
    for run, wanted in cases:
        model = megatron_model(json.loads((run / "config.json").read_text()), ranks)
        state = dist_checkpointing.load({"model": model.sharded_state_dict()}, run / "release")
        model.load_state_dict(state["model"])
        length = TOKENS.shape[1]
        mask = torch.ones(1, 1, length, length, dtype=torch.bool).triu(1)
        logits = model(TOKENS, torch.arange(length)[None], mask)[..., : wanted.shape[-1]]
        torch.testing.assert_close(logits, wanted, atol=2e-4, rtol=1e-4)


def main(folder):
    models = [Path(sys.argv[2])] if sys.argv[2:] else [folder / family for family in ("llama", "qwen2", "qwen3")]
    ranks = int(sys.argv[3]) if sys.argv[2:] else 2
    cases = []
    for source in models:
        model = loaded(source, torch.float32) if source.exists() else saved(source, source.name)
        run = folder / f"{source.name}-run"
        subprocess.run([sys.argv[1], "convert", source, run, "--as", "megatron", "--mesh", f"tp={ranks}"], check=True)
        cases.append((run, model(TOKENS).logits))
    torch.multiprocessing.start_processes(compare, (ranks, folder, cases), nprocs=ranks, start_method="fork")


if __name__ == "__main__":
    torch.manual_seed(0)
    # A forked process cannot use its parent's pool of threads.
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        main(Path(scratch))
