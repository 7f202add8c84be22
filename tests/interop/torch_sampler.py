"""The sampler under a real DataLoader gives torch.randperm's order, and prefetched batches do not count."""

import copy

import torch
from torch.utils.data import DataLoader

import shardscope

for workers in (0, 2):
    sampler = shardscope.Sampler(23, 4, shuffle=True, seed=5)
    loader = DataLoader(range(23), batch_sampler=sampler, num_workers=workers)
    first = next(sampler.track(loader))
    assert sampler.state_dict()["consumed"] == "0:4"
    twin = copy.deepcopy(sampler)
    orders = [torch.randperm(23, generator=torch.Generator().manual_seed(seed)).tolist() for seed in (5, 6)]
    assert torch.cat([first, *sampler.track(loader)]).tolist() == orders[0]
    assert torch.cat(list(sampler.track(loader))).tolist() == orders[1]
    assert [item for batch in twin for item in batch] == orders[0][4:]
