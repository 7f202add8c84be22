"""Signing in to S3 and GCS, and what is said when that fails."""

import base64
import json
import secrets
import subprocess
import time
from urllib.parse import parse_qsl

import pytest
from faults import first, s3_error, status
from hub import json_reply
from listener import Listener
from reading import KIB, assert_holds, encoded, is_data, tensors
from web import WebServer

STATE = tensors(2, 64 * KIB)
NO_AWS_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}

on_s3 = pytest.mark.parametrize("server", ["minio"], indirect=True)
on_gcs = pytest.mark.parametrize("server", ["gcs"], indirect=True)


@pytest.fixture
def source(server, bucket, proxy):
    server.put(f"{bucket}/team/m/model.safetensors", encoded(STATE))
    return f"{bucket}/team/m"


@pytest.fixture
def restores(run, source, tmp_path):
    def check(within=""):
        said = run("restore", source + within, tmp_path / "out.safetensors", "--overwrite")
        assert_holds(tmp_path / "out.safetensors", STATE)
        return said

    return check


def write_aws_file(home, name, text):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws" / name).write_text(text)


@on_s3
@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (NO_AWS_KEYS, "no credentials were found; set AWS_ACCESS_KEY_ID"),
        ({"AWS_ACCESS_KEY_ID": "unknown"}, "does not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "the secret key is wrong"),
        ({"AWS_SECRET_ACCESS_KEY": None}, "set AWS_SECRET_ACCESS_KEY too"),
        ({"AWS_SESSION_TOKEN": "old-secret"}, "session has expired"),
        ({"AWS_REGION": "eu-west-1"}, "lies in us-east-1, not in eu-west-1; set AWS_REGION=us-east-1"),
        ({"AWS_PROFILE": "absent"}, "AWS_PROFILE names 'absent'"),
    ],
)
def test_s3_says_what_to_do(server, source, run, use, variables, words):
    use(variables)
    said = run("verify", source, status=2)
    assert words in said
    assert len(said.splitlines()) == 1
    assert not any(secret in said for secret in (server.secret_key, "wrong-secret", "old-secret"))


@on_s3
def test_a_session_that_expires_in_a_job(proxy, source, run):
    proxy.rule = lambda request: s3_error(400, "ExpiredToken") if is_data(request) else None
    assert "session has expired" in run("verify", source, status=2)


@on_s3
def test_a_region_that_is_not_set_is_learnt(proxy, source, run, use):
    use({"AWS_REGION": None})
    moved = status(301, {"x-amz-bucket-region": "eu-west-1"})
    proxy.rule = lambda request: moved if "/us-east-1/" in request.headers["authorization"] else status(418)
    assert "status 418" in run("ls", source, status=2)
    assert "/eu-west-1/s3/" in proxy.requests[1].headers["authorization"]


@on_s3
def test_a_public_bucket(server, bucket, proxy, restores, use):
    name = bucket.removeprefix("s3://")
    rights = {"Effect": "Allow", "Principal": {"AWS": ["*"]}}
    objects = rights | {"Action": ["s3:GetObject"], "Resource": [f"arn:aws:s3:::{name}/team/m/*"]}
    listing = rights | {"Action": ["s3:ListBucket"], "Resource": [f"arn:aws:s3:::{name}"]}
    listing["Condition"] = {"StringLike": {"s3:prefix": ["team/m/*"]}}
    use(NO_AWS_KEYS)
    # First only the file may be read, and then its folder may be listed too, but nothing above it.
    for statements, within in ([objects], "/model.safetensors"), ([objects, listing], ""):
        policy = json.dumps({"Version": "2012-10-17", "Statement": statements}).encode()
        server.request("PUT", f"/{name}", {"policy": ""}, body=policy).checked()
        proxy.clear()
        restores(within)
        assert any(request.status == 403 for request in proxy.requests)
        assert not any("authorization" in request.headers for request in proxy.requests)


def test_rights_to_one_prefix(proxy, source, restores, run):
    def rule(request):
        return None if "team/m/" in request.query.get("prefix", request.path) else s3_error(403, "AccessDenied")

    proxy.rule = rule
    restores()
    restores("/model.safetensors")
    assert "access is denied" in run("ls", source.replace("team", "other"), status=2)


@on_s3
@pytest.mark.parametrize("profile", ["default", "work"])
def test_profiles(server, proxy, source, restores, run, use, home, profile):
    keys = f"aws_access_key_id = {server.access_key}\naws_secret_access_key={server.secret_key}"
    write_aws_file(home, "credentials", f"[other]\naws_access_key_id=a\n[{profile}]\n# A comment\n{keys}\n")
    use(NO_AWS_KEYS | {"AWS_REGION": None, "AWS_PROFILE": None if profile == "default" else profile})
    restores()
    assert server.access_key in proxy.requests[0].headers["authorization"]
    section = profile if profile == "default" else f"profile {profile}"
    write_aws_file(home, "config", f"[{section}]\r\nregion = eu-west-1\r\n")
    assert "not in eu-west-1" in run("ls", source, status=2)


@on_s3
@pytest.mark.parametrize("moment", ["data", "head"])
def test_a_credential_process_is_run_again_when_its_keys_expire(server, proxy, restores, use, home, moment):
    keys = {"Version": 1, "AccessKeyId": server.access_key, "SecretAccessKey": server.secret_key}
    (home / "keys").write_text(json.dumps(keys | {"AccessKeyId": "old", "Expiration": "2999-01-01T00:00:00Z"}))
    (home / "next").write_text(json.dumps(keys))
    write_aws_file(home, "config", "[default]\ncredential_process = cd && cat keys && cp next keys && echo >>runs\n")
    use(NO_AWS_KEYS)

    def rule(request):
        if moment == "head" and "list-type" in request.query:
            return s3_error(403, "AccessDenied")
        return s3_error(400, "ExpiredToken") if "Credential=old/" in request.headers["authorization"] else None

    proxy.rule = rule
    restores("/model.safetensors")
    assert (home / "runs").read_text() == "\n\n"


@on_s3
@pytest.mark.parametrize(
    ("setting", "words"),
    [("credential_process = echo printed-secret", "gave no keys"), ("role_arn = a", "export-credentials")],
)
def test_profiles_that_are_of_no_use(proxy, source, run, use, home, setting, words):
    write_aws_file(home, "config", f"[default]\n{setting}\n")
    use(NO_AWS_KEYS)
    said = run("ls", source, status=2)
    assert words in said
    assert "printed-secret" not in said
    assert not proxy.requests


def test_a_bucket_is_not_followed_to_another_host(proxy, source, run, tmp_path):
    with WebServer(tmp_path) as other:
        proxy.rule = lambda _: status(307, {"Location": f"{other.url}/a"})
        assert "status 307" in run("ls", source, status=2)
        assert not other.requests


class TokenServer(Listener):
    """Gives a new token for each form that is posted to it, unless it `refuses`."""

    def __init__(self):
        super().__init__()
        self.forms, self.tokens, self.refuses = [], [], False

    def _converse(self, client):
        while True:
            with self._next_request(client) as request:
                body = b""
                while missing := int(request.headers["content-length"]) - len(body):
                    body += client.take(missing)
                self.forms.append(dict(parse_qsl(body.decode())))
                self.tokens.append(secrets.token_hex(8))
                granted = json_reply({"access_token": self.tokens[-1], "expires_in": 3599})
                client.send_reply(request, json_reply({"error": "invalid_grant"}, 400) if self.refuses else granted)


@pytest.fixture
def google(proxy, use):
    """An emulator is sent no token, so the server stands in for the real service."""
    use({"STORAGE_EMULATOR_HOST": None, "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"{proxy.url}/storage/v1/"})
    with TokenServer() as tokens:
        yield tokens


@pytest.fixture
def user(google, home):
    fields = {"client_id": "id", "client_secret": "a+b c", "refresh_token": "1//refresh"}
    (home / ".config/gcloud").mkdir(parents=True)
    file = home / ".config/gcloud/application_default_credentials.json"
    file.write_text(json.dumps(fields | {"type": "authorized_user", "token_uri": google.url}))
    return fields


def bearers(proxy):
    return {request.headers.get("authorization", "").removeprefix("Bearer ") for request in proxy.requests}


@on_gcs
def test_a_service_account(google, proxy, restores, use, home):
    key = subprocess.check_output(["openssl", "genrsa", "2048"], text=True)
    account = {"type": "service_account", "client_email": "a@b.invalid", "private_key": key, "token_uri": google.url}
    (home / "account.json").write_text(json.dumps(account))
    use({"GOOGLE_APPLICATION_CREDENTIALS": home / "account.json"})
    restores()
    assert bearers(proxy) == set(google.tokens)

    [form] = google.forms
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split("."))
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT"}
    claims = json.loads(claims)
    assert (claims["iss"], claims["aud"], claims["exp"] - claims["iat"]) == ("a@b.invalid", google.url, 3600)
    assert abs(claims["iat"] - time.time()) < 120
    (home / "key").write_text(key)
    (home / "signature").write_bytes(signature)
    check = ["openssl", "dgst", "-sha256", "-prverify", home / "key", "-signature", home / "signature"]
    assert subprocess.check_output(check, input=form["assertion"].rpartition(".")[0], text=True) == "Verified OK\n"


@on_gcs
def test_a_user(google, user, proxy, restores):
    restores()
    assert google.forms == [user | {"grant_type": "refresh_token"}]
    assert bearers(proxy) == set(google.tokens)


@on_gcs
@pytest.mark.usefixtures("user")
def test_a_token_that_expires_in_a_job_is_renewed(google, proxy, restores):
    expired = first(1, status(401), when=is_data)

    def rule(request):
        if fault := expired(request):
            # A token that is refused as soon as it is made is not worth another.
            time.sleep(2.1)
        return fault

    proxy.rule = rule
    restores()
    assert len(google.tokens) == 2
    assert bearers(proxy) == set(google.tokens)


@on_gcs
def test_revoked_credentials(google, user, source, run):
    google.refuses = True
    said = run("verify", source, status=2)
    assert "gcloud auth application-default login" in said
    assert user["refresh_token"] not in said


@on_gcs
@pytest.mark.usefixtures("user")
def test_an_emulator_gets_no_token(google, proxy, restores, use):
    use({"STORAGE_EMULATOR_HOST": proxy.url})
    restores()
    assert (google.forms, bearers(proxy)) == ([], {""})


@on_gcs
@pytest.mark.usefixtures("google")
@pytest.mark.parametrize(
    ("variables", "code", "words"),
    [
        ({}, 401, "no credentials were found"),
        ({"CLOUDSDK_AUTH_ACCESS_TOKEN": "old-secret"}, 401, "token has expired or is wrong"),
        ({"CLOUDSDK_AUTH_ACCESS_TOKEN": "old-secret"}, 403, "these credentials have the right"),
        ({"GOOGLE_APPLICATION_CREDENTIALS": __file__}, 401, "not a file of Google's credentials"),
    ],
)
def test_gcs_says_what_to_do(proxy, source, run, use, variables, code, words):
    use(variables)
    proxy.rule = lambda _: status(code)
    said = run("verify", source, status=2)
    assert words in said
    assert "old-secret" not in said
