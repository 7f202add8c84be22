"""The servers that the tests share, and an environment that leads to no other."""

import os
import re
import secrets
import socket
import subprocess
from pathlib import Path

import pytest
from proxy import Proxy
from servers import Gcs, Minio

SETTINGS = re.compile(
    r"(AWS|CLOUDSDK|GOOGLE|HF|HUGGING_FACE|SSL_CERT|STORAGE_EMULATOR|XDG)_.*|.*_(CA_BUNDLE|PROXY)|SHARDSCOPE_(RETRIES|STALL_SECONDS)",
    re.IGNORECASE,
)


@pytest.fixture(scope="session")
def minio():
    with Minio() as server:
        yield server


@pytest.fixture(scope="session")
def gcs():
    with Gcs() as server:
        yield server


@pytest.fixture(scope="session", params=["minio", "gcs"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def closed_port():
    """A port of our own that refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory, closed_port):
    """An empty HOME and no credentials. A service for which a test names no server is not reached."""
    # tests/environment keeps its programs there.
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    for name in list(filter(SETTINGS.fullmatch, os.environ)):
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    monkeypatch.setenv("HF_HOME", str(folder / ".cache/huggingface"))
    for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "HF_ENDPOINT"):
        monkeypatch.setenv(name, closed_port)
    return folder


@pytest.fixture
def use(monkeypatch):
    """Sets variables for the rest of the test. None removes one."""

    def set_all(variables):
        for name, value in variables.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def bucket(server, use):
    """The address of a new bucket on `server`, to which the environment leads."""
    name = f"bucket-{secrets.token_hex(4)}"
    server.make_bucket(name)
    use(server.environment())
    return f"{server.scheme}://{name}"


@pytest.fixture
def proxy(server, bucket, use):
    """A proxy between the command and `server`. The server's own client does not pass through it."""
    with Proxy(server.url) as between:
        use(server.environment(between))
        yield between


@pytest.fixture(scope="session")
def run():
    """Runs the command, which must end with `status`, and gives all that it printed."""

    def run_command(*words, status=0):
        command = [os.environ["SHARDSCOPE"], *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run_command
