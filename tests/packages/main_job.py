"""Save, reshard and restore in the current folder, with the installed package."""

import sys
from pathlib import Path

import numpy as np

import shardscope

assert Path(shardscope.__file__).is_relative_to(sys.prefix), shardscope.__file__

weight = np.arange(84, dtype=np.float32).reshape(12, 7)
shardscope.save({"model": {"weight": weight}, "step": 900}, "from-python")
shardscope.reshard("from-python", "from-python-on-3", ranks=3)
assert len(list(Path("from-python-on-3").glob("rank-*"))) == 3

restored = shardscope.restore("from-python-on-3")
np.testing.assert_array_equal(restored["model"]["weight"], weight, strict=True)
assert restored["step"] == 900
