"""`convert` against the limit and against the frameworks' own way, and the planning of a very large model."""

import json
import subprocess

from harness import Case, remove

LAYOUTS = ("megatron", "torchtitan")


def bytes_read(command):
    """Counted by the kernel for the shell, which has waited for the command."""
    done = subprocess.check_output(["sh", "-c", '"$@" >/dev/null && cat /proc/$$/io', "sh", *map(str, command)])
    return int(done.split()[1])


def convert(bench):
    model = bench.work / "llama"
    if not model.exists():
        subprocess.run(bench.peer("torch", "convert_peer.py", "generate", model), check=True)
    for layout in LAYOUTS:
        source = bench.work / layout
        remove(source)
        there = [bench.shardscope, "convert", model, source, "--as", layout, "--mesh", "dp=2,tp=2"]
        subprocess.run(there, check=True, capture_output=True)
        back = [bench.shardscope, "convert", source, bench.out]
        peer = bench.peer("torch", "convert_peer.py", layout, source, bench.out)
        cases = [bench.copy(source), Case("`convert`", back), Case("load, convert and save", peer, self_timed=True)]
        bench.compare(f"2 GiB of Llama from {layout} to Hugging Face", cases, warm=[source])
        size = sum(file.stat().st_size for file in source.rglob("*.distcp"))
        print(f"\n`convert` reads each byte {bytes_read(back) / size:.2f} times.")
        remove(source)


def convert_plan(bench):
    layers, experts = 61, 256
    config = {"model_type": "qwen3_moe", "architectures": ["Qwen3MoeForCausalLM"], "num_hidden_layers": layers}
    config |= {"num_experts": experts, "hidden_size": 8, "moe_intermediate_size": 2, "vocab_size": 8}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 4}
    shapes = {"model.embed_tokens": [8, 8], "model.norm": [8], "lm_head": [8, 8]}
    parts = {f"self_attn.{name}_proj": [8, 8] for name in "qkvo"} | {f"self_attn.{name}_norm": [4] for name in "qk"}
    parts |= {"input_layernorm": [8], "post_attention_layernorm": [8], "mlp.gate": [experts, 8]}
    for name, shape in [("gate", [2, 8]), ("up", [2, 8]), ("down", [8, 2])]:
        parts |= {f"mlp.experts.{expert}.{name}_proj": shape for expert in range(experts)}
    shapes |= {f"model.layers.{layer}.{part}": shape for layer in range(layers) for part, shape in parts.items()}

    header, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + 2 * shape[0] * (shape[1] if shape[1:] else 1)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [begin, end]}
    model, run = bench.work / "experts", bench.work / "experts-megatron"
    model.mkdir(exist_ok=True)
    (model / "config.json").write_text(json.dumps(config))
    text = json.dumps(header).encode()
    (model / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + bytes(end))
    remove(run)
    subprocess.run([bench.shardscope, "convert", model, run, "--as", "megatron"], check=True, capture_output=True)
    cases = [
        Case("`ls`", [bench.shardscope, "ls", model]),
        Case("to Megatron", [bench.shardscope, "convert", model, bench.out, "--as", "megatron", "--dry-run"]),
        Case("from Megatron", [bench.shardscope, "convert", run, bench.out, "--dry-run"]),
    ]
    bench.compare(f"Planning and checking {layers} layers of {experts} experts", cases)


BENCHMARKS = [convert, convert_plan]
