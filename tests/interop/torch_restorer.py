"""Lazy and meta-device modules get, through a Restorer, the outputs of the module that was saved."""

import tempfile
from pathlib import Path

import torch
from torch import nn

import shardscope


def tied():
    model = nn.Sequential(nn.Embedding(5, 3), nn.LayerNorm(3), nn.Linear(3, 5))
    model[2].weight = model[0].weight
    return model


def attached(path, module, **options):
    restorer = shardscope.Restorer()
    status = restorer.restore(path)
    restorer.attach(module, "model/", **options)
    return restorer, status


def refused(action, words):
    try:
        action()
    except shardscope.errors.ConflictError as error:
        return words in str(error)
    return False


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    x = torch.randn(6, 4)
    trained = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3))
    trained(x)
    torch.save({"model": trained.state_dict()}, folder / "dense.pt")
    lazy = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).eval()
    restorer, status = attached(folder / "dense.pt", lazy)
    assert not status.restored
    assert torch.equal(lazy(x), trained.eval()(x)) and lazy[1].num_batches_tracked == 1
    status.require_consumed()

    # A tensor that has moved is still the variable.
    lazy[0].weight.data = torch.zeros(4, 3).T
    restorer.restore(folder / "dense.pt")
    assert torch.equal(lazy[0].weight, trained[0].weight)
    lazy.half()
    assert refused(lambda: restorer.restore(folder / "dense.pt"), "is now float16")

    narrow = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
    attached(folder / "dense.pt", narrow)[1].expect_partial()
    assert refused(lambda: narrow(torch.randn(6, 2)), "model/0.weight")

    trained, tokens = tied(), torch.arange(5)
    shardscope.save({"model": trained}, folder / "tied")
    shardscope.save({"model": trained}, folder / "part", skip=["model/2.bias", "model/0.weight"])
    with torch.device("meta"):
        whole, part = tied(), tied()
    attached(folder / "tied", whole)[1].require_consumed()
    assert whole[2].weight is whole[0].weight and torch.equal(whole(tokens), trained(tokens))

    restorer = shardscope.Restorer()
    status = restorer.restore(folder / "part")
    assert refused(lambda: restorer.attach(part, "model/"), "model/2.bias") and part[0].weight.is_meta
    restorer.attach(part, "model/", initialize=lambda module: module.reset_parameters())
    assert torch.equal(part[0].weight, trained[0].weight) and status.unmatched == ["model/2.bias"]
    assert part[2].bias.abs().max() <= 3**-0.5
