"""Loads safetensors from a bucket into torch tensors that it keeps, and prints the seconds: LIBRARY ADDRESS..."""

import sys
import time

import torch

library, *addresses = sys.argv[1:]
if library == "shardscope":
    import shardscope

    start = time.perf_counter()
    tensors = [shardscope.restore(address, framework="torch") for address in addresses]
else:
    from runai_model_streamer import SafetensorsStreamer

    start = time.perf_counter()
    with SafetensorsStreamer() as streamer:
        streamer.stream_files(addresses)
        # What it yields are views of a buffer that it may use again, so a caller that keeps them has to copy.
        keep = torch.clone if library == "streamer" else torch.numel
        tensors = [keep(tensor) for _, tensor in streamer.get_tensors()]
print(len(tensors), time.perf_counter() - start)
