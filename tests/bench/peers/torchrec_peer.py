"""What TorchRec's id table does for the same work, on the CPU."""

import sys
import time

import numpy as np
import torch
from torchrec import JaggedTensor
from torchrec.modules.mc_modules import LFU_EvictionPolicy, MCHManagedCollisionModule


def remap(batches_file: str, size: str, batch: str, interval: str) -> None:
    """Trains an LFU table on a file of little-endian int64 ids. Prints the seconds, without imports and reading."""
    ids = torch.from_numpy(np.fromfile(batches_file, dtype="<i8"))
    batches = [{"ids": JaggedTensor(part, lengths=torch.tensor([len(part)]))} for part in ids.split(int(batch))]
    table = MCHManagedCollisionModule(int(size), torch.device("cpu"), LFU_EvictionPolicy(), int(interval)).train()
    start = time.perf_counter()
    for features in batches:
        table(features)
        # Takes the rows that changed hands, as the sharded module does; left there, they pile up and slow each update.
        table.evict()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (remap,)}
    commands[sys.argv[1]](*sys.argv[2:])
