"""`--dequantize` and `--quantize` give the bits that transformers, gguf, torch and torchao do."""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

import gguf
import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from torchao import quantization as ao
from torchao.prototype.safetensors.safetensors_support import flatten_tensor_state_dict
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors
from transformers.quantizers.quantizer_finegrained_fp8 import FineGrainedFP8HfQuantizer

SIZES = {"vocab_size": 48, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "pad_token_id": 0}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
FLOATS = {"bfloat16": torch.bfloat16, "float16": torch.float16, "float32": torch.float32}
CAUSAL = transformers.AutoModelForCausalLM


def run(*words):
    done = subprocess.run([sys.argv[1], *words, "--verify", "--overwrite"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def written(source, *words):
    result = source.parent / "result.safetensors"
    run("restore", source, result, "--to", "safetensors", *words)
    return load_file(result)


def assert_same_bits(ours, theirs):
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    for name, wanted in theirs.items():
        assert (ours[name].dtype, ours[name].shape) == (wanted.dtype, wanted.shape), name
        assert torch.equal(ours[name].flatten().view(torch.uint8), wanted.flatten().view(torch.uint8)), name


def assert_dequantised(source, wanted, dtypes=FLOATS):
    for name in dtypes:
        cast = {key: tensor.to(FLOATS[name]) for key, tensor in wanted.items()}
        assert_same_bits(written(source, "--dequantize", name), cast)


def loaded(folder, kind=CAUSAL, **options):
    model, report = kind.from_pretrained(folder, output_loading_info=True, experts_implementation="eager", **options)
    assert not any(report.values()), report
    return model


def saved_fp8(folder, tensors, block):
    (folder / "fp8").mkdir()
    save_file(tensors, folder / "fp8/model.safetensors")
    scheme = {"quant_method": "fp8", "weight_block_size": block}
    (folder / "fp8/config.json").write_text(json.dumps({"model_type": "deepseek_v3", "quantization_config": scheme}))
    return folder / "fp8"


def fp8_codes(*shape):
    return (torch.randn(shape) * 100).clamp(-448, 448).to(torch.float8_e4m3fn)


def fp8(folder, name, scale_name, shape, grid, block, scale_dtype):
    codes, scales = fp8_codes(*shape), torch.rand(grid) / 50
    is_exponent = scale_dtype == torch.uint8
    scales = scales.to(torch.float8_e8m0fnu).view(torch.uint8) if is_exponent else scales.to(scale_dtype)
    wanted = Fp8Dequantize(None)._dequantize_one(codes, scales, torch.float32)
    assert_dequantised(saved_fp8(folder, {name: codes, scale_name: scales}, block), {name: wanted})


def partial_blocks(folder):
    """DeepSeek's kernel; transformers would take the 192 rows for two blocks of 96."""
    codes, scales = fp8_codes(192, 300), torch.rand(2, 3)
    wanted = codes.float() * scales[torch.arange(192)[:, None] // 128, torch.arange(300) // 128]
    source = saved_fp8(folder, {"a.weight": codes, "a.weight_scale_inv": scales}, [128, 128])
    assert_dequantised(source, {"a.weight": wanted})


def mxfp4(folder):
    config = transformers.AutoConfig.for_model(
        "gpt_oss", **{**SIZES, "intermediate_size": 64}, **HEADS, head_dim=8, num_local_experts=4
    )
    CAUSAL.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "oss")
    tensors = load_file(folder / "oss/model.safetensors")
    wanted = dict(tensors)
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = tensors.pop(name).shape
        blocks = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        scales = torch.randint(110, 130, blocks.shape[:-1], dtype=torch.uint8)
        tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        wanted[name] = convert_moe_packed_tensors(blocks, scales)
    save_file(tensors, folder / "oss/model.safetensors", {"format": "pt"})
    file = folder / "oss/config.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "quantization_config": {"quant_method": "mxfp4"}}))
    run("convert", folder / "oss", folder / "plain", "--dequantize", "bfloat16")
    assert_same_bits(loaded(folder / "plain").state_dict(), wanted)


def ggml(folder):
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    wanted = {}
    for name in ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS"):
        kind = gguf.GGMLQuantizationType[name]
        blocks = random.integers(256, size=(400, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
        blocks = blocks[(np.abs(gguf.dequantize(blocks, kind)) < 60000).all(axis=1)][:30].reshape(2, 5, -1)
        writer.add_tensor(name, blocks, raw_dtype=kind)
        wanted[name] = torch.from_numpy(gguf.dequantize(blocks, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert_dequantised(folder / "model.gguf", wanted)


def torchs_own(folder):
    x = torch.randn(6, 5, 40)
    tensors = {}
    for dtype in (torch.qint8, torch.quint8, torch.qint32):
        whole = torch.quantize_per_tensor(x, 0.0123, 7, dtype)
        tensors |= {f"{dtype}": whole, f"{dtype} turned": whole.transpose(0, 2), f"{dtype} part": whole[2:, 1:, ::3]}
    for dtype in (torch.qint8, torch.quint8):
        for axis, size in enumerate(x.shape):
            scales, zeros = torch.rand(size, dtype=torch.float64) / 20, torch.randint(20, (size,))
            tensors[f"{dtype} along {axis}"] = torch.quantize_per_channel(x, scales, zeros, axis, dtype)
    tensors["float zeros"] = torch.quantize_per_channel(x, torch.rand(6) / 20, torch.rand(6) * 99, 0, torch.quint8)
    torch.save(tensors, folder / "q.pt")
    assert_dequantised(folder / "q.pt", {name: tensor.dequantize() for name, tensor in tensors.items()})


def small_network():
    return torch.nn.Sequential(torch.nn.Linear(32, 48), torch.nn.LayerNorm(48), torch.nn.Linear(48, 16, bias=False))


def dynamic(folder, recipe):
    model = torch.ao.quantization.quantize_dynamic(small_network(), {torch.nn.Linear: recipe})
    torch.save(model.state_dict(), folder / "q.pt")
    wanted = {f"{i}.weight": model[i].weight().dequantize() for i in (0, 2)}
    wanted |= {"0.bias": model[0].bias(), "1.weight": model[1].weight, "1.bias": model[1].bias}
    assert_dequantised(folder / "q.pt", wanted, ["float32"])
    run("restore", folder / "q.pt", folder / "plain.pt", "--to", "torch", "--dequantize", "float32")
    plain = small_network()
    plain.load_state_dict(torch.load(folder / "plain.pt"))
    assert_same_bits(plain.state_dict(), wanted)


def real_values(state):
    return {name: each if type(each) is torch.Tensor else each.dequantize() for name, each in state.items()}


def torchao(folder, recipe, dtype):
    model = small_network().to(FLOATS[dtype])
    ao.quantize_(model, recipe)
    state = model.state_dict()
    wanted = real_values(state)
    torch.save(state, folder / "q.pt")
    assert_dequantised(folder / "q.pt", wanted, [dtype])
    run("restore", folder / "q.pt", folder / "plain.pt", "--to", "torch", "--dequantize", dtype)
    assert_same_bits(torch.load(folder / "plain.pt"), wanted)
    tensors, metadata = flatten_tensor_state_dict(state)
    save_file(tensors, folder / "q.safetensors", metadata)
    assert_dequantised(folder / "q.safetensors", wanted, [dtype])


def quantised_by_transformers(name, weight, block):
    config = transformers.FineGrainedFP8Config(weight_block_size=block)
    return Fp8Quantize(SimpleNamespace(quantization_config=config)).convert({name: weight})


def quantising(folder, dtype):
    weight = torch.randn(256, 384) * torch.logspace(-6, 2, 384)
    weight[128:, :128] = 0
    save_file({"up.weight": weight.to(dtype)}, folder / "w.safetensors")
    for option, block in (("fp8", (128, 128)), ("fp8:4x32", (4, 32))):
        wanted = quantised_by_transformers("up.weight", weight.to(dtype), block)
        assert_same_bits(written(folder / "w.safetensors", "--quantize", option), wanted)


def a_quantised_model(folder, family, kind, settings):
    config = transformers.AutoConfig.for_model(family, **{**SIZES, **HEADS, **settings})
    kind.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "base")
    run("convert", folder / "base", folder / "fp8", "--quantize", "fp8:16x16")
    ours, wanted = load_file(folder / "fp8/model.safetensors"), {}
    for name, weight in load_file(folder / "base/model.safetensors").items():
        wanted |= quantised_by_transformers(name, weight, (16, 16)) if f"{name}_scale_inv" in ours else {name: weight}
    assert_same_bits(ours, wanted)

    theirs = loaded(folder / "fp8", kind)  # Without a GPU, it dequantises.
    run("convert", folder / "fp8", folder / "back", "--dequantize", "bfloat16")
    assert_same_bits(loaded(folder / "back", kind).state_dict(), theirs.state_dict())

    # With one, it takes a weight's codes for its values unless it has made that layer FP8.
    scheme = json.loads((folder / "fp8/config.json").read_text())["quantization_config"]
    quantiser = FineGrainedFP8HfQuantizer(transformers.FineGrainedFP8Config.from_dict(scheme), pre_quantized=True)
    plain = loaded(folder / "base", kind)
    after = theirs.state_dict()
    changed = {name for name, weight in plain.state_dict().items() if not torch.equal(weight, after[name])}
    quantiser._process_model_before_weight_loading(plain)
    expected = {name for name, weight in plain.state_dict().items() if weight.dtype == torch.float8_e4m3fn}
    assert changed and changed == expected, (changed - expected, expected - changed)


def a_model_from_torchao(folder):
    config = transformers.AutoConfig.for_model("llama", **SIZES, **HEADS)
    CAUSAL.from_config(config, dtype=torch.bfloat16).save_pretrained(folder / "base")
    model = loaded(folder / "base", quantization_config=transformers.TorchAoConfig(ao.Int8WeightOnlyConfig(version=2)))
    model.save_pretrained(folder / "int8", max_shard_size="10KB")
    run("convert", folder / "int8", folder / "back", "--dequantize", "bfloat16")
    assert_same_bits(loaded(folder / "back").state_dict(), real_values(model.state_dict()))


LINEAR = ("a.weight", "a.weight_scale_inv", (64, 96))
FP8 = [
    *((*LINEAR, (4, 3), [16, 32], each) for each in (torch.float32, torch.bfloat16, torch.float8_e8m0fnu, torch.uint8)),
    (*LINEAR, (), None, torch.float32),
    ("a.weight", "a.weight_scale", (64, 64), (64, 1), None, torch.bfloat16),
    ("a.weight", "a.weight_scale", (64, 96), (1,), None, torch.float32),
    ("a.weight", "a.scale", (256, 128), (2, 1), [128, 128], torch.float8_e8m0fnu),
    ("experts.gate_up_proj", "experts.gate_up_proj_scale_inv", (3, 64, 96), (3, 4, 3), [16, 32], torch.float32),
    ("experts.gate_up_proj", "experts.gate_up_proj_scale_inv", (3, 64, 96), (3, 1, 1), None, torch.float32),
]
TORCHAO = [
    ao.Int8WeightOnlyConfig(version=2),
    ao.Int8WeightOnlyConfig(version=2, granularity=ao.PerTensor()),
    ao.Int8WeightOnlyConfig(version=2, granularity=ao.PerGroup(16)),
    ao.Int8DynamicActivationInt8WeightConfig(version=2),
    ao.Float8WeightOnlyConfig(),
]
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
MODELS = [
    ("llama", CAUSAL, {"tie_word_embeddings": True}),
    ("qwen3_moe", CAUSAL, {"num_experts": 16, **EXPERTS}),
    ("qwen2_moe", CAUSAL, {"num_experts": 16, "shared_expert_intermediate_size": 32, **EXPERTS}),
    ("mixtral", CAUSAL, {"num_local_experts": 16}),
    ("gpt_oss", CAUSAL, {"num_local_experts": 16, "head_dim": 8}),
    ("granitemoe", CAUSAL, {"num_local_experts": 16}),
    ("gpt_neox", CAUSAL, {}),
    ("ctrl", CAUSAL, {"dff": 48}),
    ("bert", transformers.AutoModelForMaskedLM, {}),
    ("t5", transformers.AutoModelForSeq2SeqLM, {"d_ff": 48, "d_kv": 8}),
]
CHECKS = [
    *((fp8, *each) for each in FP8),
    (partial_blocks,),
    (mxfp4,),
    (ggml,),
    (torchs_own,),
    (dynamic, torch.ao.quantization.default_dynamic_qconfig),
    (dynamic, torch.ao.quantization.per_channel_dynamic_qconfig),
    *((torchao, recipe, dtype) for recipe in TORCHAO for dtype in ("float32", "bfloat16")),
    (a_model_from_torchao,),
    *((quantising, dtype) for dtype in FLOATS.values()),
    *((a_quantised_model, *each) for each in MODELS),
]

torch.set_num_threads(1)
warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

if __name__ == "__main__":
    for check, *arguments in CHECKS:
        print(check.__name__, *arguments, flush=True)
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch), *arguments)
