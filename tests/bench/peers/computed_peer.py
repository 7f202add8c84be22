"""Makes an adapter for the `llama` beside it, or a GGUF file. `merge MODEL ADAPTER OUT` prints PEFT's time."""

import os
import sys
import time
from pathlib import Path

import gguf
import numpy as np
import peft
import torch
import transformers


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)


def adapter(folder):
    config = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(load(folder.parent / "llama"), config).save_pretrained(folder)


def q4_k(file):
    blocks = np.random.default_rng(0).integers(0, 256, (4096, 16, 144), np.uint8)
    blocks[..., :4] = np.array([0.001, 0.002], np.float16).view(np.uint8)
    writer = gguf.GGUFWriter(file, "llama")
    for number in range(64):
        writer.add_tensor(f"blk.{number}.weight", blocks.reshape(4096, -1), raw_dtype=gguf.GGMLQuantizationType.Q4_K)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def merge(model, lora, out):
    with torch.device("meta"):  # This imports the model's code, which is not timed.
        transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(model))
    start = time.perf_counter()
    peft.PeftModel.from_pretrained(load(model), lora).merge_and_unload().save_pretrained(out)
    for path in [*out.iterdir(), out]:
        os.fsync(os.open(path, os.O_RDONLY))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    {"adapter": adapter, "q4_k.gguf": q4_k, "merge": merge}[sys.argv[1]](*map(Path, sys.argv[2:]))
