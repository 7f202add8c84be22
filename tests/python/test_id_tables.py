import numpy as np
import pytest

import shardscope
from shardscope import IdTable
from shardscope.errors import NotFoundError, UsageError


def test_the_most_frequent_ids_keep_rows():
    table = IdTable(3, first_row=10)
    rows, reset = table.train([[5, 5, 5], [7, 7, 9]])
    assert sorted(table.to_dict()) == [5, 7] and sorted(reset) == [10, 11] and rows[1, 2] == 12
    assert table.remap(np.array([7, 5], np.int32)).tolist() == [rows[1, 0], rows[0, 0]]
    with pytest.raises(UsageError, match="integers"):
        table.remap([1.5])
    with pytest.raises(UsageError, match="lfu, lru"):
        IdTable(3, policy="newest")


def test_every_id_keeps_its_embedding_on_other_ranks(tmp_path):
    ids = np.random.default_rng(0).choice(600, 30, replace=False)
    old = [IdTable(30, first_row=30 * rank) for rank in range(2)]
    embedding = np.zeros((60, 2))
    for rank, table in enumerate(old):
        own = ids[ids // 300 == rank]
        embedding[table.train(own)[0]] = own[:, None]
    shardscope.save({"model": IdTable.tensors("t", old, embedding)}, tmp_path / "a")
    shardscope.reshard(tmp_path / "a", tmp_path / "b", ranks=3, id_hash_size=600)
    moved = shardscope.open(tmp_path / "b")["model/_embedding_module.embeddings.t.weight"].read()
    for rank in range(3):
        own = ids[ids // 200 == rank]
        assert np.array_equal(moved[IdTable.resume(tmp_path / "b", "t", rank).remap(own), 0], own)
    with pytest.raises(NotFoundError, match="it has 't'"):
        IdTable.resume(tmp_path / "b", "u")
