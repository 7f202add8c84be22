"""An average is torch's sum in float64, rounded once, whatever the formats and the shardings of its terms."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
import transformers
from safetensors.torch import load_file, save_file
from torch.optim import swa_utils

import shardscope

SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = torch.tensor([3, 14, 15, 9, 26, 5, 35])


def run(*words):
    done = subprocess.run([sys.argv[1], *words, "--verify", "--overwrite"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def rounded(total, dtype):
    """torch narrows a float64 by way of float32, in two roundings, so take the nearest of that and its neighbours."""
    near = total.to(dtype)
    for end in (-np.inf, np.inf):
        other = torch.nextafter(near, torch.full_like(near, end))
        near = torch.where((other.double() - total).abs() < (near.double() - total).abs(), other, near)
    return near


def summed(states, weights, dtype=None):
    def total(name):
        return sum(weight * state[name].double() for weight, state in zip(weights, states, strict=True))

    return {
        name: rounded(total(name), dtype or first.dtype) if first.is_floating_point() else first
        for name, first in states[0].items()
    }


def assert_equal(ours, theirs):
    torch.testing.assert_close(dict(ours), dict(theirs), rtol=0, atol=0)


def loaded(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model


def llama(dtype=torch.float32):
    config = transformers.LlamaConfig(**SIZES, tie_word_embeddings=True)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)


def across_formats(folder):
    dtypes = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
    states = [
        {"count": torch.tensor([i, 5]), "scalar": torch.randn(())}
        | {f"w{n}": torch.randn(301, 203).to(dtype) for n, dtype in enumerate(dtypes)}
        for i in range(5)
    ]
    save_file(states[0], folder / "0.safetensors")
    torch.save(states[1], folder / "1.pt")
    dcp.save(states[2], checkpoint_id=folder / "2", no_dist=True)
    for i, to, rule in ((3, "dcp", "w*=ranks,-"), (4, "hdf5", "w*=-,ranks")):
        torch.save(states[i], folder / "whole.pt")
        run("reshard", folder / "whole.pt", folder / str(i), "--to", to, "--ranks", str(i), "--shard", rule)
    result = folder / "mean.safetensors"
    job = ["restore", folder / "0.safetensors", result, "--to", "safetensors"]
    job += [word for name in ("1.pt", "2", "3", "4") for word in ("--average", folder / name)]
    assert "count" in run(*job)
    assert_equal(load_file(result), summed(states, [1 / 5] * 5))
    weights = [0.1, -0.7, 1.3, 0, 2]
    for threads in ("1", "3"):
        run(*job, "--weights", ",".join(map(str, weights)), "--threads", threads)
        assert_equal(load_file(result), summed(states, weights))
    run(*job, "--dtype", "float32")
    assert_equal(load_file(result), summed(states, [1 / 5] * 5, torch.float32))


def a_task_vector(folder):
    models = [llama(torch.bfloat16) for _ in range(3)]
    for i, model in enumerate(models):
        model.save_pretrained(folder / str(i), max_shard_size=f"{10 + 10 * i}KB")
    others = ["--average", folder / "1", "--average", folder / "2"]
    run("convert", folder / "0", folder / "sum", *others, "--weights", "1,0.3,-0.3")
    assert_equal(loaded(folder / "sum").state_dict(), summed([each.state_dict() for each in models], [1, 0.3, -0.3]))
    options = {"average": [folder / "1", folder / "2"], "weights": [1, 0.3, -0.3]}
    shardscope.convert(folder / "0", folder / "from-python", **options)
    assert_equal(loaded(folder / "from-python").state_dict(), loaded(folder / "sum").state_dict())
    restored = shardscope.restore(folder / "0", framework="torch", **options)
    assert_equal(restored, load_file(folder / "sum/model.safetensors"))


def a_tied_head_that_only_some_store(folder):
    """safetensors leaves it out, and torch.save does not."""
    models = [llama(), llama()]
    models[0].save_pretrained(folder / "one")
    models[1].config.save_pretrained(folder / "both")
    models[1].generation_config.save_pretrained(folder / "both")
    torch.save(models[1].state_dict(), folder / "both/pytorch_model.bin")
    for first, second in (("one", "both"), ("both", "one")):
        run("convert", folder / first, folder / "mean", "--average", folder / second)
        assert_equal(loaded(folder / "mean").state_dict(), summed([each.state_dict() for each in models], [0.5, 0.5]))


def a_trainers_run(folder):
    def trainer(steps):
        options = transformers.TrainingArguments(
            folder / "run", max_steps=steps, save_steps=3, learning_rate=0.01, use_cpu=True, disable_tqdm=True
        )
        return transformers.Trainer(llama(), options, train_dataset=[{"input_ids": TOKENS, "labels": TOKENS}])

    trainer(12).train()
    steps = [loaded(folder / f"run/checkpoint-{step}") for step in (3, 6, 9, 12)]
    states = [step.state_dict() for step in steps]
    run("convert", folder / "run", folder / "mean", "--last", "3")
    assert_equal(loaded(folder / "mean").state_dict(), summed(states[1:], [1 / 3] * 3))
    run("convert", folder / "run/checkpoint-9", folder / "mean", "--last", "2", "--weights", "0.2,0.8")
    assert_equal(loaded(folder / "mean").state_dict(), summed(states[1:3], [0.2, 0.8]))

    moving = swa_utils.AveragedModel(steps[0], multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.8))
    for step in steps:
        moving.update_parameters(step)
    others = [word for step in (6, 9, 12) for word in ("--average", folder / f"run/checkpoint-{step}")]
    for source, words in (("run", ["--last", "4"]), ("run/checkpoint-3", others)):
        run("convert", folder / source, folder / "ema", *words, "--ema", "0.8")
        torch.testing.assert_close(loaded(folder / "ema").state_dict(), moving.module.state_dict(), rtol=0, atol=3e-7)

    run("restore", folder / "run", folder / "checkpoint-12", "--last", "3", "--to", "same")
    assert_equal(loaded(folder / "checkpoint-12").state_dict(), summed(states[1:], [1 / 3] * 3))
    ours, last = (torch.load(each / "checkpoint-12/optimizer.pt") for each in (folder, folder / "run"))
    assert ours["param_groups"] == last["param_groups"]
    assert ours["state"][0]["step"] == last["state"][0]["step"], ours["state"][0]["step"]
    assert trainer(13).train(resume_from_checkpoint=str(folder / "checkpoint-12")).global_step == 13


CHECKS = [(across_formats,), (a_task_vector,), (a_tied_head_that_only_some_store,), (a_trainers_run,)]

torch.set_num_threads(1)
warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

if __name__ == "__main__":
    for (check,) in CHECKS:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch))
