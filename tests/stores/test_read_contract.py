"""Every format on every store, by the contract suite of tests/formats."""

import os
import subprocess
from pathlib import Path

from hub import Hub
from reading import FIXTURES
from web import WebServer


def assert_contract_holds(address):
    program = Path(os.environ["SHARDSCOPE"]).parent.parent / "test-bin/format_tests"
    variables = os.environ | {"SHARDSCOPE_FIXTURES_AT": address}
    done = subprocess.run([program, "contract"], env=variables, capture_output=True, text=True, check=False)
    lines = done.stdout.splitlines()
    assert done.returncode == 0, "\n".join(line for line in lines if not line.startswith(("PASS", "SKIP")))
    passed = [line for line in lines if line.startswith("PASS") and "::holdsWhatTheFrameworkSays" in line]
    assert len(passed) == len(list(FIXTURES.rglob("expected.json")))


def test_in_a_bucket(server, bucket):
    server.upload(FIXTURES, f"{bucket}/café + run")
    assert_contract_holds(f"{bucket}/café + run")


def test_on_a_web_server():
    with WebServer(FIXTURES.parent, index=True) as site:
        assert_contract_holds(f"{site.url}/fixtures")
        assert site.bytes_down > 0


def test_on_the_hub(use):
    with Hub(page_size=100) as hub:
        hub.commit("owner/fixtures", FIXTURES)
        use(hub.environment())
        assert_contract_holds("hf://owner/fixtures")
        assert hub.cdn.bytes_down > 0
