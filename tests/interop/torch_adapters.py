"""What `--adapter` writes is what PEFT merges, and computes in transformers what the adapted model did."""

import copy
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import peft
import tokenizers
import torch
import torch.distributed.checkpoint as dcp
import transformers
from safetensors.torch import load_file, save_file

import shardscope

SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = torch.tensor([[3, 14, 15, 9, 26, 5, 35]])
CAUSAL = transformers.AutoModelForCausalLM


def convert(*words):
    done = subprocess.run([sys.argv[1], "convert", *words, "--verify"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def refused(folder, why, *words):
    command = [sys.argv[1], "convert", folder / "base", folder / "never", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0 and why in done.stdout + done.stderr, done
    assert not (folder / "never").exists()


def loaded(folder, kind=CAUSAL, **options):
    model, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(report.values()), report
    return model


def stirred(model):
    """Biases, norms and one factor of each LoRA start out all alike."""
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += torch.randn_like(parameter) / 10
    return model.eval()


def saved_base(folder, family="llama", dtype=torch.float32, kind=CAUSAL, **settings):
    config = transformers.AutoConfig.for_model(family, **{**SIZES, "intermediate_size": 48, **settings})
    stirred(kind.from_config(config, dtype=dtype)).save_pretrained(folder / "base")
    return loaded(folder / "base", kind)


def adapted(base, folder, targets="all-linear", **settings):
    config = peft.LoraConfig(target_modules=targets, **{"r": 4, "lora_alpha": 6, **copy.deepcopy(settings)})
    model = stirred(peft.get_peft_model(base, config))
    model.save_pretrained(folder)
    return model


def assert_same_weights(ours, theirs):
    """The order in which B·A is summed is the BLAS's, which may tip a rounding."""
    ours, theirs = ours.state_dict(), theirs.state_dict()
    assert ours.keys() == theirs.keys()
    for name, wanted in theirs.items():
        step = torch.finfo(wanted.dtype).eps
        torch.testing.assert_close(ours[name], wanted, rtol=step, atol=3e-7, msg=lambda m, n=name: f"{n}: {m}")
        assert wanted.dtype == torch.float32 or (ours[name] != wanted).sum() <= 1 + wanted.numel() // 200, name


def assert_same_logits(ours, theirs, **inputs):
    torch.testing.assert_close(ours(TOKENS, **inputs).logits, theirs(TOKENS, **inputs).logits, rtol=0, atol=3e-5)


def merged(folder, *words, kind=CAUSAL, base="base", adapter="adapter"):
    convert(folder / base, folder / "merged", "--adapter", folder / adapter, "--overwrite", *words)
    return loaded(folder / "merged", kind)


def variants(folder, dtype, settings):
    base = saved_base(folder, dtype=dtype, attention_bias=True, mlp_bias=True)
    model = adapted(base, folder / "adapter", **settings)
    assert_same_weights(merged(folder), model.merge_and_unload())


def conv1d(folder, settings, kind):
    saved_base(folder, "gpt2", kind=kind)
    model = adapted(loaded(folder / "base"), folder / "adapter", fan_in_fan_out=True, **settings)
    assert_same_logits(merged(folder), model)


def conv1d_in_a_family_that_we_do_not_know(folder):
    """PEFT saves fan_in_fan_out as false here, since the head came last."""
    model = adapted(saved_base(folder, "gpt2"), folder / "adapter", ["c_proj", "lm_head"], fan_in_fan_out=True)
    file = folder / "base/config.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "model_type": "jais"}))
    assert_same_logits(merged(folder, kind=transformers.GPT2LMHeadModel), model)


def fan_in_fan_out_is_nothing_to_a_linear_layer(folder):
    adapted(saved_base(folder), folder / "adapter", ["q_proj", "up_proj"])
    file = folder / "adapter/adapter_config.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "fan_in_fan_out": True}))
    assert_same_logits(merged(folder), peft.PeftModel.from_pretrained(loaded(folder / "base"), folder / "adapter"))


def ties(folder, settings):
    base = saved_base(folder, tie_word_embeddings=True)
    base.config.save_pretrained(folder / "both")
    base.generation_config.save_pretrained(folder / "both")
    torch.save(base.state_dict(), folder / "both/pytorch_model.bin")
    model = adapted(base, folder / "adapter", **settings)
    assert_same_logits(merged(folder), model)
    assert_same_logits(merged(folder, base="both"), model)
    model.save_pretrained(folder / "lean", save_embedding_layers=False)
    assert_same_logits(merged(folder, adapter="lean"), model)


def other_tied_heads(folder, family, kind, targets, settings):
    model = adapted(saved_base(folder, family, kind=kind, **settings), folder / "adapter", targets)
    assert_same_logits(merged(folder, kind=kind), model)


def a_head_that_stays_tied(folder, family, kind, targets, settings):
    """Where we do not know the head's name, the result is PEFT's, with a warning."""
    model = adapted(saved_base(folder, family, kind=kind, **settings), folder / "adapter", targets)
    assert "that changes too" in convert(folder / "base", folder / "merged", "--adapter", folder / "adapter")
    assert_same_weights(loaded(folder / "merged", kind), model.merge_and_unload())


def a_tie_of_other_names(folder):
    base = saved_base(folder, "biogpt")
    (folder / "base/model.safetensors").unlink()
    torch.save(base.state_dict(), folder / "base/pytorch_model.bin")
    model = adapted(base, folder / "adapter", ["output_projection"])
    assert "without that tie" in convert(folder / "base", folder / "merged", "--adapter", folder / "adapter")
    assert_same_logits(loaded(folder / "merged", tie_word_embeddings=False), model)


def a_new_head(folder, family):
    kind = transformers.AutoModelForSequenceClassification
    saved_base(folder, family, tie_word_embeddings=True, pad_token_id=0)
    model = adapted(kind.from_pretrained(folder / "base", num_labels=3), folder / "adapter", task_type="SEQ_CLS")
    assert "is new to the model" in convert(folder / "base", folder / "merged", "--adapter", folder / "adapter")
    assert_same_logits(loaded(folder / "merged", kind), model)


def tokenizer_of(size):
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(size)}, "w0")
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))


def a_grown_vocabulary(folder, is_tied, settings):
    base = saved_base(folder, tie_word_embeddings=is_tied)
    tokenizer_of(50).save_pretrained(folder / "base")
    base.resize_token_embeddings(53, mean_resizing=False)
    model = adapted(base, folder / "adapter", **settings)
    tokenizer_of(53).save_pretrained(folder / "adapter")
    assert_same_logits(merged(folder), model)
    assert len(transformers.AutoTokenizer.from_pretrained(folder / "merged")) == 53


def a_grown_head_that_peft_did_not_save(folder):
    base = saved_base(folder)
    base.resize_token_embeddings(53, mean_resizing=False)
    adapted(base, folder / "adapter", ["embed_tokens"])
    refused(folder, "nothing for 'lm_head.weight'", "--adapter", folder / "adapter")


def a_model_that_also_sees(folder, family, targets):
    """transformers saves these under other names than its modules have, and PEFT does not."""
    text = {**SIZES, "intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
    vision = {**SIZES, "intermediate_size": 48, "image_size": 8, "patch_size": 4}
    if family == "qwen2_vl":
        text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 2]}
        vision = {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}
    kind = transformers.AutoModelForImageTextToText
    config = transformers.AutoConfig.for_model(family, text_config=text, vision_config=vision)
    stirred(kind.from_config(config)).save_pretrained(folder / "base")
    model = adapted(loaded(folder / "base", kind), folder / "adapter", targets)
    ours = merged(folder, kind=kind)
    assert_same_logits(ours, model)
    if targets == "all-linear":
        assert_same_weights(ours, model.merge_and_unload())


def an_fp8_base(folder):
    saved_base(folder / "plain", dtype=torch.bfloat16)
    convert(folder / "plain/base", folder / "base", "--quantize", "fp8:16x16")
    base = loaded(folder / "base", quantization_config=transformers.FineGrainedFP8Config(dequantize=True))
    wanted = adapted(base, folder / "adapter").merge_and_unload()
    refused(folder, "--dequantize", "--adapter", folder / "adapter")
    assert_same_weights(merged(folder, "--dequantize", "bfloat16"), wanted)
    convert(folder / "merged", folder / "in-two-jobs", "--quantize", "fp8:16x16")
    again = merged(folder, "--dequantize", "bfloat16", "--quantize", "fp8:16x16")
    assert torch.equal(again(TOKENS).logits, loaded(folder / "in-two-jobs")(TOKENS).logits)


def two_in_order(folder, is_tied):
    base = saved_base(folder, tie_word_embeddings=is_tied)
    first = adapted(base, folder / "adapter", ["q_proj"], modules_to_save=["lm_head"]).merge_and_unload()
    second = adapted(first, folder / "second", ["q_proj", "embed_tokens"], use_dora=True)
    assert_same_logits(merged(folder, "--adapter", folder / "second"), second)


def wherever_it_was_saved(folder):
    settings = {"use_dora": True, "modules_to_save": ["lm_head", "norm"]}
    model = adapted(saved_base(folder), folder / "adapter", ["q_proj", "embed_tokens"], **settings)
    model.save_pretrained(folder / "bin", safe_serialization=False)
    for name in ("state", "dcp"):
        model.peft_config["default"].save_pretrained(folder / name)
    torch.save({"model": model.state_dict(), "step": 3}, folder / "state/state.pt")
    dcp.save({"model": model.state_dict()}, checkpoint_id=folder / "dcp", no_dist=True)
    for name in ("bin", "state/state.pt", "dcp"):
        assert_same_logits(merged(folder, adapter=name), model)


def a_trainers_step(folder):
    model = adapted(saved_base(folder), folder / "adapter")
    options = transformers.TrainingArguments(
        folder / "run", max_steps=2, save_steps=1, learning_rate=0.01, use_cpu=True, disable_tqdm=True
    )
    transformers.Trainer(model, options, train_dataset=[{"input_ids": TOKENS[0], "labels": TOKENS[0]}]).train()
    for name in ("run/checkpoint-2", "run"):
        assert_same_logits(merged(folder, adapter=name), model.eval())


def another_layout(folder, layout, is_tied):
    base = saved_base(folder, num_key_value_heads=2, tie_word_embeddings=is_tied)
    model = adapted(base, folder / "adapter", ["q_proj", "k_proj", "up_proj", "lm_head"])
    convert(folder / "base", folder / "theirs", "--as", layout)
    assert_same_logits(merged(folder, "--config", folder / "base", base="theirs"), model)
    convert(folder / "base", folder / "there", "--as", layout, "--adapter", folder / "adapter")
    convert(folder / "there", folder / "back")
    assert_same_logits(loaded(folder / "back"), model)


def a_config_that_lies_elsewhere(folder, family, settings):
    base = saved_base(folder, family, tie_word_embeddings=True)
    (folder / "pickled").mkdir()
    torch.save({"model": base.state_dict()}, folder / "pickled/state.pt")
    dcp.save({"model": base.state_dict()}, checkpoint_id=folder / "dcp/step", no_dist=True)
    model = adapted(base, folder / "adapter", **settings)
    for name in ("pickled/state.pt", "dcp/step"):
        root = [] if family == "llama" else ["--root", "model"]
        assert_same_logits(merged(folder, "--config", folder / "base", *root, base=name), model)


def from_python(folder):
    base = saved_base(folder, dtype=torch.bfloat16)
    wanted = adapted(base, folder / "adapter").merge_and_unload()
    shardscope.convert(folder / "base", folder / "merged", adapter=folder / "adapter")
    assert_same_weights(loaded(folder / "merged"), wanted)
    shardscope.reshard(folder / "base", folder / "cut", adapter=[folder / "adapter"], ranks=3, preset="fsdp")
    for source, options in ((folder / "base", {"adapter": folder / "adapter"}), (folder / "cut", {})):
        model = loaded(folder / "base")
        shardscope.restore(source, like=model.state_dict(), **options)
        assert_same_weights(model, wanted)


def a_wider_result(folder):
    saved_base(folder, dtype=torch.bfloat16)
    base = loaded(folder / "base", dtype=torch.float32)
    model = adapted(base, folder / "adapter", ["q_proj", "embed_tokens"], modules_to_save=["lm_head"])
    assert_same_weights(merged(folder, "--dtype", "float32"), model.merge_and_unload())


def a_narrow_adapter(folder):
    adapted(saved_base(folder, dtype=torch.bfloat16), folder / "adapter", use_dora=True)
    file = folder / "adapter/adapter_model.safetensors"
    save_file({name: tensor.bfloat16() for name, tensor in load_file(file).items()}, file)
    wanted = peft.PeftModel.from_pretrained(loaded(folder / "base"), folder / "adapter").merge_and_unload()
    assert_same_weights(merged(folder), wanted)


def starts_that_leave_the_base_alone(folder, settings):
    model = adapted(saved_base(folder), folder / "adapter", **settings)
    assert_same_logits(merged(folder), model)


def refusals(folder):
    base = saved_base(folder)
    for why, settings in {
        "pissa": {"init_lora_weights": "pissa"},
        "olora": {"init_lora_weights": "olora"},
        "trainable_token_indices": {"trainable_token_indices": [1, 2]},
        "layer_replication": {"layer_replication": [(0, 2), (1, 2)]},
        "alora_invocation_tokens": {"alora_invocation_tokens": [3], "task_type": "CAUSAL_LM"},
        "target_parameters": {"target_parameters": ["up_proj.weight"]},
    }.items():
        adapted(copy.deepcopy(base), folder / "adapter", ["q_proj"], **settings)
        refused(folder, why, "--adapter", folder / "adapter")
    peft.get_peft_model(base, peft.IA3Config()).save_pretrained(folder / "adapter")
    refused(folder, "IA3", "--adapter", folder / "adapter")


VARIANTS = [
    {},
    {"use_rslora": True, "rank_pattern": {"q_proj": 2}, "alpha_pattern": {r"layers\.1\..*_proj": 3, "q_proj": 20}},
    {"targets": ["embed_tokens", "lm_head", "o_proj"]},
    {"targets": ["embed_tokens", "q_proj", "down_proj"], "use_dora": True},
    {"lora_bias": True},
    {"bias": "all", "targets": ["q_proj"], "modules_to_save": ["input_layernorm", "up_proj"]},
]
CONV1D = [{}, {"use_dora": True}, {"targets": ["c_proj", "lm_head"]}, {"targets": ["c_attn", "wte", "wpe"]}]
TIES = [
    {"targets": targets, "modules_to_save": saved, "ensure_weight_tying": keeps}
    for keeps in (False, True)
    for targets, saved in [
        (["q_proj"], None),
        (["embed_tokens"], None),
        (["lm_head"], None),
        (["embed_tokens", "lm_head"], None),
        (["q_proj"], ["embed_tokens"]),
        (["q_proj"], ["lm_head"]),
        (["q_proj"], ["embed_tokens", "lm_head"]),
    ]
]
GROWN = [TIES[i] for i in (0, 3, 6)]
MASKED = transformers.AutoModelForMaskedLM
STARTS = [{"init_lora_weights": start} for start in ("Gaussian", "orthogonal", "mica", "nora")]
CHECKS = [
    *((variants, dtype, each) for dtype in (torch.bfloat16, torch.float16, torch.float32) for each in VARIANTS),
    *((conv1d, each, kind) for each in CONV1D for kind in (CAUSAL, transformers.AutoModel)),
    (conv1d_in_a_family_that_we_do_not_know,),
    (fan_in_fan_out_is_nothing_to_a_linear_layer,),
    *((ties, each) for each in TIES),
    (other_tied_heads, "opt", CAUSAL, ["embed_tokens"], {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    (other_tied_heads, "bloom", CAUSAL, ["word_embeddings"], {}),
    (other_tied_heads, "gpt_neox", CAUSAL, ["embed_in"], {"tie_word_embeddings": True}),
    (other_tied_heads, "nemotron_h", CAUSAL, ["q_proj"], {"hybrid_override_pattern": "*-", "num_key_value_heads": 2}),
    (other_tied_heads, "ctrl", CAUSAL, ["w"], {"dff": 48}),
    (other_tied_heads, "mamba", CAUSAL, ["embeddings"], {}),
    (a_head_that_stays_tied, "biogpt", CAUSAL, ["embed_tokens"], {}),
    (a_head_that_stays_tied, "bert", CAUSAL, ["word_embeddings"], {"is_decoder": True}),
    (a_head_that_stays_tied, "roberta", MASKED, ["word_embeddings"], {}),
    (a_tie_of_other_names,),
    *((a_new_head, family) for family in ("llama", "gpt2")),
    *((a_grown_vocabulary, is_tied, each) for is_tied in (False, True) for each in GROWN),
    (a_grown_vocabulary, True, TIES[1]),
    (a_grown_head_that_peft_did_not_save,),
    *((a_model_that_also_sees, family, "all-linear") for family in ("llava", "gemma3", "qwen2_vl")),
    (a_model_that_also_sees, "gemma3", ["q_proj", "embed_tokens"]),
    (a_model_that_also_sees, "gemma3", ["q_proj", "lm_head"]),
    (an_fp8_base,),
    *((two_in_order, is_tied) for is_tied in (False, True)),
    (wherever_it_was_saved,),
    (a_trainers_step,),
    *((another_layout, layout, is_tied) for layout in ("torchtitan", "megatron") for is_tied in (False, True)),
    *((a_config_that_lies_elsewhere, "llama", TIES[i]) for i in (0, 1, 2, 5, 8, 11)),
    *((a_config_that_lies_elsewhere, "gpt2", {"targets": ["c_proj", each]}) for each in ("c_fc", "lm_head")),
    (from_python,),
    (a_wider_result,),
    (a_narrow_adapter,),
    *((starts_that_leave_the_base_alone, each) for each in (*STARTS, {"velora_config": {}})),
    (refusals,),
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
