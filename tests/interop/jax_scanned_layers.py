"""One recipe unstacks, transposes and renames a Flax model's scanned layers into a PyTorch model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import orbax.checkpoint as ocp

TESTS = Path(__file__).resolve().parent.parent
LAYERS, WIDTH, HIDDEN = 3, 8, 12
RECIPE = {
    "rules": [
        {"root": "params"},
        {"unstack": "layers=0:layers/{}"},
        {"transpose": "*kernel=1,0"},
        {"rename": "(kernel|scale)$=weight"},
        {"rename": "/=."},
        {"to": "torch"},
    ]
}
IN_TORCH = f"""
import sys
import numpy as np
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm({WIDTH}, eps=1e-6)
        self.up = nn.Linear({WIDTH}, {HIDDEN})
        self.down = nn.Linear({HIDDEN}, {WIDTH})

    def forward(self, x):
        return x + self.down(torch.tanh(self.up(self.norm(x))))

model = nn.Sequential()
model.add_module("layers", nn.Sequential(*[Block() for _ in range({LAYERS})]))
model.add_module("head", nn.Linear({WIDTH}, {WIDTH}))
model.load_state_dict(torch.load("model.pt", weights_only=True), strict=True)
np.save("outputs.npy", model(torch.from_numpy(np.load("inputs.npy"))).detach().numpy())
"""


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, _):
        hidden = nn.tanh(nn.Dense(HIDDEN, name="up")(nn.LayerNorm(name="norm")(x)))
        return x + nn.Dense(WIDTH, name="down")(hidden), None


class Model(nn.Module):
    @nn.compact
    def __call__(self, x):
        scanned = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=LAYERS)
        return nn.Dense(WIDTH, name="head")(scanned(name="layers")(x, None)[0])


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    random = np.random.default_rng(0)
    inputs = random.normal(size=(4, WIDTH)).astype(np.float32)
    np.save("inputs.npy", inputs)
    # Biases and scales start alike in every layer, which would hide a mix-up.
    variables = jax.tree.map(
        lambda leaf: jax.numpy.asarray(random.normal(size=leaf.shape), leaf.dtype),
        Model().init(jax.random.key(0), inputs),
    )
    ocp.PyTreeCheckpointer().save(Path("flax").resolve(), variables)
    Path("recipe.json").write_text(json.dumps(RECIPE))

    subprocess.run([sys.argv[1], "restore", "flax", "model.pt", "--recipe", "recipe.json", "--verify"], check=True)
    python = subprocess.check_output([TESTS / "environment", "torch"], text=True).strip()
    subprocess.run([python, "-c", IN_TORCH], check=True)
    np.testing.assert_allclose(np.load("outputs.npy"), Model().apply(variables, inputs), rtol=1e-4, atol=1e-4)
