"""Repositories on a mock of the Hugging Face Hub."""

import json

import pytest
from faults import Fault, first, status
from hub import Hub
from proxy import Proxy
from reading import KIB, assert_holds, save, tensors

STATE = tensors(8, 64 * KIB)
LATER = tensors(8, 64 * KIB, seed=1)


def sharded(state, folder):
    files = {name: f"model-{i + 1:05}-of-{len(state):05}.safetensors" for i, name in enumerate(state)}
    for name, file in files.items():
        save({name: state[name]}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder


@pytest.fixture
def hub(use, tmp_path):
    with Hub(page_size=4) as mock:
        use(mock.environment())
        mock.commit("owner/name", sharded(STATE, tmp_path / "first"))
        yield mock


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.safetensors"


def test_only_what_is_kept_is_fetched(hub, run, out):
    run("restore", "hf://owner/name", out, "--only", "t3")
    assert_holds(out, {"t3": STATE["t3"]})
    assert hub.cdn.bytes_down < (64 + 8 * 4 + 4) * KIB
    # The Hub limits these, so there is one for each file, not for each range.
    assert sum("/resolve/" in request.path for request in hub.requests) == len(STATE) + 1


@pytest.mark.parametrize("revision", ["v2", "refs/pr/1", "feature%2Fx", "{commit}"])
def test_revisions(hub, run, tmp_path, out, revision):
    commit = hub.commit("owner/name", sharded(LATER, tmp_path / "later"), "v2")
    hub.repositories["owner/name"].refs |= {"refs/pr/1": commit, "feature/x": commit}
    run("restore", f"hf://owner/name@{revision.format(commit=commit)}", out)
    assert_holds(out, LATER)


def test_a_folder_of_a_data_set(hub, run, tmp_path, out):
    save(LATER, tmp_path / "set/a b+é/w.safetensors")
    hub.commit("datasets/owner/name", tmp_path / "set")
    run("restore", "hf://datasets/owner/name/a b+é", out)
    assert_holds(out, LATER)


def test_a_branch_that_moves_stays_pinned(hub, run, use, tmp_path, out):
    refs = hub.repositories["owner/name"].refs
    pinned, later = refs["main"], hub.commit("owner/name", sharded(LATER, tmp_path / "later"), "next")
    with Proxy(hub.url, rule=first(1, Fault(after=lambda _: refs.update(main=later)))) as proxy:
        use({"HF_ENDPOINT": proxy.url})
        run("restore", "hf://owner/name", out, "--save-plan", tmp_path / "plan.json")
    assert refs["main"] == later
    assert_holds(out, STATE)
    assert pinned in (tmp_path / "plan.json").read_text()


def test_signed_addresses_are_renewed(hub, run, out):
    hub.cdn.uses = 1
    run("restore", "hf://owner/name", out)
    assert_holds(out, STATE)
    assert any(request.status == 403 for request in hub.cdn.requests)


def test_a_cdn_that_always_refuses(hub, run):
    hub.cdn.uses = 0
    said = run("verify", "hf://owner/name", status=2)
    assert "status 403" in said
    assert "Signature" not in said


def test_the_rate_limit_is_waited_out(hub, run, use, out):
    limited = first(1, status(429, {"RateLimit": '"resolvers";r=0;t=0'}), when=lambda request: request.method == "HEAD")
    with Proxy(hub.url, rule=limited) as proxy:
        use({"HF_ENDPOINT": proxy.url})
        run("restore", "hf://owner/name", out)
        assert any(request.status == 429 for request in proxy.requests)
    assert_holds(out, STATE)


@pytest.mark.parametrize("place", ["variable", "file"])
@pytest.mark.parametrize("guard", ["gated", "private"])
def test_the_token_goes_only_to_the_hub(hub, run, use, home, tmp_path, out, guard, place):
    hub.commit("owner/guarded", tmp_path / "first", **{guard: True})
    if place == "variable":
        use({"HF_TOKEN": hub.token})
    else:
        use({"HF_HOME": None, "XDG_CACHE_HOME": None})
        (home / ".cache/huggingface").mkdir(parents=True)
        (home / ".cache/huggingface/token").write_text(hub.token + "\n")
    said = run("restore", "hf://owner/guarded", out, "--save-plan", tmp_path / "plan.json")
    assert_holds(out, STATE)
    assert hub.token not in said + (tmp_path / "plan.json").read_text() + repr(hub.cdn.requests)
    assert hub.cdn.requests


@pytest.mark.parametrize(
    ("address", "token", "words"),
    [
        ("owner/gated", None, ["is gated", "ask for access at", "HF_TOKEN"]),
        ("owner/gated", Hub.stranger_token, ["is gated", "with the account of your token"]),
        ("owner/private", None, ["or it is private", "HF_TOKEN"]),
        ("owner/private", Hub.stranger_token, ["or it is private", "that your token may read it"]),
        ("owner/private", "hf_expired", ["has expired or is wrong", "hf auth login"]),
        ("owner/absent", None, ["no such repository"]),
        ("owner/name@absent", None, ["no branch, tag or commit 'absent'"]),
        ("owner/name/absent.bin", None, ["does not exist"]),
        ("name", None, ["hf://OWNER/NAME"]),
    ],
)
def test_a_refusal_says_what_to_do(hub, run, use, tmp_path, address, token, words):
    hub.commit("owner/gated", tmp_path / "first", gated=True)
    hub.commit("owner/private", tmp_path / "first", private=True)
    use({"HF_TOKEN": token})
    said = run("verify", f"hf://{address}", status=2)
    assert [word for word in words if word not in said] == [], said
    assert len(said.splitlines()) == 1
    assert not token or token not in said


def test_offline(hub, run, use):
    use({"HF_HUB_OFFLINE": 1})
    assert "HF_HUB_OFFLINE is set" in run("ls", "hf://owner/name", status=2)
    assert not hub.requests
