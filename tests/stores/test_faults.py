"""A server that fails is tried again, and is never taken for a damaged checkpoint."""

import json
import signal
import subprocess
import time
from email.utils import formatdate

import pytest
from faults import Fault, first, s3_error, status
from reading import FIXTURES, KIB, assert_holds, command, data_requests, encoded, is_data, span, tensors

STATE = tensors(1, 128 * KIB)

FAULTS = {
    "429": status(429),
    "500": status(500),
    "503": s3_error(503, "SlowDown"),
    "522": status(522),
    "reset": Fault(reset=True),
    "lost answer": Fault(lose_answer=True),
    "stall": Fault(stall=True),
    "no body": Fault(cut_after=0),
}
WRONG_ANSWERS = {"wrong range": Fault(shift_range=1), "wrong length": Fault(short_by=1)}

one_server = pytest.mark.parametrize("server", ["gcs"], indirect=True)


@pytest.fixture
def source(server, bucket, proxy):
    server.put(f"{bucket}/run/step-1/model.safetensors", encoded(tensors(1, 64)))
    server.put(f"{bucket}/run/step-2/model.safetensors", encoded(STATE))
    return f"{bucket}/run/step-2"


@pytest.fixture
def restores(run, source, tmp_path):
    def check():
        run("restore", source, tmp_path / "out.safetensors")
        assert_holds(tmp_path / "out.safetensors", STATE)

    return check


@pytest.mark.parametrize("name", FAULTS | WRONG_ANSWERS)
def test_a_range_is_asked_for_again(proxy, restores, use, name):
    use({"SHARDSCOPE_STALL_SECONDS": 1 if name == "stall" else None})
    proxy.rule = first(1, (FAULTS | WRONG_ANSWERS)[name], when=is_data)
    restores()
    failed, *later = data_requests(proxy)
    assert span(failed) in map(span, later)


@pytest.mark.parametrize("fault", [status(503), Fault(reset=True), Fault(cut_after=20)], ids=["503", "reset", "cut"])
def test_a_listing_is_asked_for_again(proxy, restores, fault):
    proxy.rule = first(1, fault)
    restores()
    failed, again = proxy.requests[:2]
    assert (again.target, again.status) == (failed.target, 200)


@pytest.mark.parametrize("stall", [False, True])
def test_a_range_resumes_where_it_broke_off(proxy, restores, use, stall):
    use({"SHARDSCOPE_STALL_SECONDS": 1 if stall else None})
    proxy.rule = first(1, Fault(cut_after=50_000, stall=stall), when=is_data)
    restores()
    broken, rest = data_requests(proxy)
    assert span(rest) == span(broken)[50_000:]


@one_server
def test_the_limit_is_on_failures_in_a_row(proxy, restores, use):
    use({"SHARDSCOPE_RETRIES": 1})
    proxy.rule = first(4, Fault(cut_after=20_000), when=is_data)
    restores()
    assert len(data_requests(proxy)) == 5


@one_server
@pytest.mark.parametrize("form", ["seconds", "date", "ratelimit"])
def test_a_wait_that_is_asked_for_is_kept(proxy, restores, form):
    times = []

    def rule(_):
        times.append(time.time())
        after = {"seconds": "1", "date": formatdate(times[0] + 2, usegmt=True)}.get(form)
        headers = {"Retry-After": after} if after else {"RateLimit": '"api";r=0;t=1'}
        return status(429, headers) if len(times) == 1 else None

    proxy.rule = rule
    restores()
    assert times[1] - times[0] >= 1


@one_server
def test_an_hour_is_not_waited(proxy, source, run):
    proxy.rule = lambda _: status(503, {"Retry-After": "3600"})
    assert "a wait of 3,600 seconds" in run("ls", source, status=2)
    assert len(proxy.requests) == 1


def test_the_attempts_are_limited(proxy, source, run, use):
    use({"SHARDSCOPE_RETRIES": 2})
    proxy.rule = lambda _: status(503)
    assert "status 503, at the last of 3 attempts" in run("ls", source, status=2)
    assert len(proxy.requests) == 3


@one_server
def test_an_answer_that_is_always_too_long_is_given_up(proxy, source, run, use):
    use({"SHARDSCOPE_RETRIES": 1})

    def too_long(request):
        asked = span(request)
        chunks = b"".join(b"%x\r\n%s\r\n" % (size, bytes(size)) for size in (len(asked), 1, 0))
        ends = f"bytes {asked[0]}-{asked[-1]}/*"
        return status(206, {"Content-Range": ends, "Transfer-Encoding": "chunked"}, chunks)

    proxy.rule = lambda request: too_long(request) if is_data(request) else None
    assert "another range or length" in run("stats", source, status=2)
    assert len(data_requests(proxy)) == 2


@pytest.mark.parametrize("name", [*FAULTS, *WRONG_ANSWERS, "ignored range", "web page", "denied"])
def test_a_fault_is_never_damage(proxy, source, run, use, tmp_path, name):
    use({"SHARDSCOPE_RETRIES": 0, "SHARDSCOPE_STALL_SECONDS": 1 if name == "stall" else None})
    others = {"ignored range": Fault(ignore_range=True), "web page": status(200, body=b"<html>"), "denied": status(403)}
    proxy.rule = lambda request: (FAULTS | WRONG_ANSWERS | others)[name] if is_data(request) else None
    out = tmp_path / "out"
    jobs = [["verify", source], ["latest", source.removesuffix("/step-2")], ["restore", source, out, "--skip-damaged"]]
    for words in jobs[: 1 if name == "stall" else None]:
        said = run(*words, status=2)
        assert f"cannot read {source}/model.safetensors" in said
        assert "step-1" not in said
    assert not out.exists()


@pytest.mark.parametrize("body", [b"", b"<html>Sign in</html>", b"[1]", b'{"items": [{"name": 1}]}'])
def test_a_listing_that_is_none_is_no_empty_folder(proxy, source, run, body):
    proxy.rule = lambda _: status(200, body=body)
    assert "cannot list" in run("verify", source, status=2)


SAMPLES = ["archive/nemo", "dcp/nested", "deepspeed/stage2", "gguf/split", "keras/archive", "numpy/npz", "orbax/items"]
SAMPLES += ["onnx/external", "ranks/dtensors", "safetensors/sharded", "snapshot/batched", "tensorflow/manager"]


@one_server
@pytest.mark.parametrize("name", SAMPLES)
def test_no_reader_hides_a_failed_request(server, bucket, proxy, run, use, name):
    use({"SHARDSCOPE_RETRIES": 0})
    server.upload(FIXTURES / name, f"{bucket}/c")
    address = f"{bucket}/c/{json.loads((FIXTURES / name / 'expected.json').read_text())['open']}"
    run("verify", address)
    for target in {(request.target, request.range) for request in proxy.requests}:
        proxy.clear()
        proxy.rule = lambda request, key=target: status(503) if (request.target, request.range) == key else None
        done = subprocess.run(command("verify", address), capture_output=True, text=True, check=False)
        # Which ranges share a request can differ from one run to the next.
        if any(request.status == 503 for request in proxy.requests):
            assert (done.returncode, "status 503" in done.stderr) == (2, True), (target, done.stdout, done.stderr)
        else:
            assert done.returncode == 0, done.stderr


@one_server
@pytest.mark.parametrize("fault", [Fault(stall=True), status(429, {"Retry-After": "60"})], ids=["stall", "wait"])
@pytest.mark.parametrize("when", [lambda _: True, is_data], ids=["opening", "copying"])
@pytest.mark.parametrize("verb", ["restore", "verify"])
def test_ctrl_c_ends_a_wait(proxy, source, tmp_path, verb, when, fault):
    proxy.rule = lambda request: fault if when(request) else None
    words = [verb, source, *[tmp_path / "out"] * (verb == "restore")]
    with subprocess.Popen(
        command(*words), stderr=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as job:
        while job.poll() is None and not any(map(when, proxy.requests)):
            time.sleep(0.02)
        job.send_signal(signal.SIGINT)
        try:
            assert job.wait(10) in (130, -signal.SIGINT)
        finally:
            job.kill()
    assert not list(tmp_path.iterdir())


def test_a_server_that_is_not_there(run, closed_port):
    assert f"{closed_port} cannot be reached" in run("verify", "s3://bucket/key", status=2)
