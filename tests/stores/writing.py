"""What the tests of writing share."""

import os
import re
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent.parent / "fixtures"
THOROUGH = bool(os.environ.get("SHARDSCOPE_THOROUGH"))

on_minio = pytest.mark.parametrize("server", ["minio"], indirect=True)


def start(*words, before=(), **options):
    command = [*before, os.environ["SHARDSCOPE"], *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def files_of(path):
    """The bytes of a file, or of each under a folder."""
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def assert_tidy(server, bucket):
    """No claim, note, part or unfinished upload is left."""
    assert [key for key in server.keys(bucket) if "shardscope-tmp" in key] == []
    assert server.unfinished_uploads(bucket.split("://")[1]) == []


def is_write(request):
    return request.method not in ("GET", "HEAD")


def kind_of(request):
    """Equal for requests that differ only in ids and numbers."""
    conditions = [name for name in request.headers if name.startswith(("if-", "x-amz-copy"))]
    is_new = request.query.get("ifGenerationMatch") == "0"
    size = int(request.headers.get("content-length", 0)).bit_length() // 3
    return request.method, re.sub("[0-9a-f]{5,}", "", request.path), *request.query, *conditions, is_new, size
