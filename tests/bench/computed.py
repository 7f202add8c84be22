"""Merging, averaging and dequantising 2 GiB, each against the limit of what it must read and write."""

import subprocess

from harness import Case


def inputs(bench, name, *words):
    """Makes them once, with the peer or, if there are `words`, with that job."""
    path = bench.work / name
    if not path.exists():
        script = "convert_peer.py" if name == "llama" else "computed_peer.py"
        peer = bench.peer("torch", script, "generate" if name == "llama" else name, path)
        job = [bench.shardscope, *words[:2], path, *words[2:]]
        subprocess.run(job if words else peer, check=True, capture_output=True)
    return path


def merge(bench):
    model, adapter = inputs(bench, "llama"), inputs(bench, "adapter")
    ours = Case("`convert --adapter`", [bench.shardscope, "convert", model, bench.out, "--adapter", adapter])
    peer = bench.peer("torch", "computed_peer.py", "merge", model, adapter, bench.out)
    cases = [bench.copy(model), ours, Case("PEFT's load, merge and save", peer, self_timed=True)]
    bench.compare("A LoRA of rank 16 on every linear layer of 2 GiB", cases, warm=[model, adapter])


def average(bench):
    model = inputs(bench, "llama")
    others = [inputs(bench, f"llama-{number}", "convert", model) for number in (2, 3)]
    limit = ["sh", "-c", 'cat "$2"/* "$3"/* >/dev/null && cp -r "$0" "$1" && sync', model, bench.out, *others]
    ours = [bench.shardscope, "convert", model, bench.out, "--average", others[0], "--average", others[1]]
    for cache in bench.caches:
        cases = [Case("read three and write one", limit), Case("`convert --average`", ours)]
        bench.compare(f"The average of three times 2 GiB, {cache}", cases, **{cache: [model, *others]})


def dequantize(bench):
    model = inputs(bench, "llama")
    fp8 = inputs(bench, "llama-fp8", "convert", model, "--quantize", "fp8")
    q4_k = inputs(bench, "q4_k.gguf")
    zeros = ["dd", "if=/dev/zero", f"of={bench.out}", "bs=4M", "count=512", "conv=fsync", "status=none"]
    job = [bench.out, "--to", "safetensors", "--dequantize", "bfloat16"]
    cases = [
        Case("`dd` of 2 GiB of zeros", zeros),
        Case("from FP8", [bench.shardscope, "restore", fp8, *job]),
        Case("from Q4_K", [bench.shardscope, "restore", q4_k, *job]),
        Case("`--quantize fp8` of 2 GiB", [bench.shardscope, "convert", model, bench.out, "--quantize", "fp8"]),
    ]
    bench.compare("Dequantising to 2 GiB of bfloat16", cases, warm=[model, fp8, q4_k])


BENCHMARKS = [merge, average, dequantize]
