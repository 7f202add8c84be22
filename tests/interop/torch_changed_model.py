"""A BERT's backbone goes into a classifier with a new head, another prefix and a grown vocabulary."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

HEAD = {"classifier.weight", "classifier.bias"}
EMBEDDINGS = "bert.embeddings.word_embeddings.weight"


def config(vocabulary):
    return transformers.BertConfig(
        vocab_size=vocabulary, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=24
    )


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    torch.manual_seed(0)
    backbone = transformers.BertModel(config(50)).eval()
    backbone.save_pretrained(folder / "backbone")
    transformers.BertForSequenceClassification(config(58)).save_pretrained(folder / "fresh")

    # The wanted tree as a listing, as it would come from another machine.
    listing = folder / "wanted.json"
    listing.write_bytes(subprocess.check_output([sys.argv[1], "ls", folder / "fresh", "--json"]))
    command = [sys.argv[1], "restore", folder / "backbone", folder / "tuned", "--like", listing, "--to", "safetensors"]

    first_try = subprocess.run([*command, "--json"], capture_output=True, check=False)
    assert first_try.returncode == 1 and not (folder / "tuned").exists()
    assert json.loads(first_try.stdout)["suggestions"][0]["renames"] == ["^=bert."]

    rules = ["--rename", "^=bert.", "--resize", "*word_embeddings=like", "--skip", "classifier"]
    subprocess.run([*command, *rules, "--verify"], check=True)
    tuned, report = transformers.BertForSequenceClassification.from_pretrained(
        folder / "tuned", config=config(58), output_loading_info=True
    )
    assert set(report["missing_keys"]) == HEAD, report
    assert not report["unexpected_keys"] and not report["mismatched_keys"], report

    grown = tuned.state_dict()[EMBEDDINGS]
    assert torch.equal(grown[:50], backbone.embeddings.word_embeddings.weight) and not grown[50:].any()
    tokens = torch.randint(50, (2, 9))
    assert torch.equal(tuned.eval().bert(tokens).pooler_output, backbone(tokens).pooler_output)
