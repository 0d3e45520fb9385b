"""Getting into a bucket in each cloud, and what is said when that fails."""

import json
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from werkzeug.wrappers import Request, Response

from evalsteps import ConfigError, RunError
from evalsteps.support.cloud import aws, connections
from evalsteps.support.errors import TransientError

import services
from helpers import binary, complaint, judged, notes, value

CSV = binary(40).write_csv().encode()
ENDPOINTS = ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "AZURE_STORAGE_ENDPOINT")


@pytest.fixture(autouse=True)
def signed_out(monkeypatch, tmp_path):
    """With a home of its own, and with every cloud at a closed port unless a test says otherwise."""
    connections._access.cache_clear()
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ENDPOINTS:
        monkeypatch.setenv(name, f"http://127.0.0.1:{services.unused_port()}")


@pytest.fixture
def variables(monkeypatch):
    """None unsets one."""

    def change(**values):
        for name, new in values.items():
            monkeypatch.delenv(name, raising=False) if new is None else monkeypatch.setenv(name, new)

    return change


@pytest.fixture
def serve():
    """Call it with a function from request to response. It gives the URL, and the requests so far."""
    with ExitStack() as stack:

        def start(answer):
            requests = []

            @Request.application
            def application(request):
                request.get_data()
                requests.append(request)
                return answer(request)

            return stack.enter_context(services.web_server(application)), requests

        yield start


def refusing(status, code):
    """As the real ones do, it quotes what it was sent."""
    return lambda request: Response(f"<Error><Code>{code}</Code><Sent>{request.url} hunter2</Sent></Error>", status)


def fault(path):
    with pytest.raises(RunError) as caught:
        judged(path)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__suppress_context__
    return caught.value


def with_dummy_keys(variables, url):
    variables(**dict.fromkeys(ENDPOINTS, url), AWS_ACCESS_KEY_ID="hunter2", AWS_SECRET_ACCESS_KEY="hunter2")
    variables(AZURE_STORAGE_ACCOUNT="account", AZURE_STORAGE_SAS_TOKEN="sv=1&sig=hunter2")


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
@pytest.mark.parametrize(
    ("status", "answer", "code", "tries"),
    [(403, "AccessDenied", "storage_refused", 1), (503, "SlowDown", "storage_busy", 3)],
)
def test_only_a_passing_fault_is_tried_again(serve, variables, scheme, status, answer, code, tries):
    url, requests = serve(refusing(status, answer))
    with_dummy_keys(variables, url)
    error = fault(f"{scheme}://bucket/a.csv")
    assert (error.code, isinstance(error, TransientError)) == (code, tries > 1)
    assert f"{answer} (HTTP {status})" in str(error)
    assert "_delta_log" not in str(error)
    assert [each.full_path for each in requests].count(requests[-1].full_path) == tries


def test_the_number_of_attempts_is_awss(serve, variables):
    url, requests = serve(refusing(500, "InternalError"))
    with_dummy_keys(variables, url)
    for attempts in (1, 2):
        requests.clear()
        variables(AWS_MAX_ATTEMPTS=str(attempts))
        assert (fault("s3://bucket/a.csv").code, len(requests)) == ("storage_busy", attempts)


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_unreachable_and_without_credentials(variables, scheme):
    variables(GOOGLE_BASE_URL=os.environ["STORAGE_EMULATOR_HOST"])
    variables(STORAGE_EMULATOR_HOST=None, AZURE_STORAGE_ACCOUNT="account")
    error = fault(f"{scheme}://bucket/a.csv")
    assert (error.code, type(error)) == ("no_credentials", RunError)
    with_dummy_keys(variables, os.environ["AWS_ENDPOINT_URL"])
    error = fault(f"{scheme}://bucket/a.csv")
    assert (error.code, type(error)) == ("storage_unreachable", TransientError)


@pytest.mark.parametrize(("scheme", "extra"), [("s3", "s3"), ("gs", "gcs"), ("abfss", "azure")])
def test_a_missing_extra(monkeypatch, scheme, extra):
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert f'pip install ".[{extra}]"' in str(fault(f"{scheme}://bucket/a.csv"))


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("https://127.0.0.1/a.csv?sig=hunter2", "download the file"),
        ("hdfs:///a.csv", "HDFS"),
        ("dbfs:/mnt/a.csv", "/dbfs/"),
        ("az://box/a.csv?sv=1&sig=hunter2", "without credentials"),
        ("s3://bucket/a.csv?X-Amz-Signature=hunter2", "without credentials"),
        ("abfss://box:hunter2@account.dfs.core.windows.net/a.csv", "without credentials"),
        ("gs://", "gs://BUCKET/PATH"),
        ("s3://bucket//a.csv", "must not hold //"),
    ],
)
def test_a_url_that_is_no_location(url, says):
    for place in ({"frame": url}, {"frame": None, "data": {"path": url}}, {"frame": "a", "history": {"path": url}}):
        with pytest.raises(ConfigError) as caught:
            judged(**place)
        assert says in str(caught.value)
        assert "hunter2" not in str(caught.value)


def test_folders_globs_and_other_spellings(any_bucket):
    for key in ("d/at=06%3A00/a b+é#.csv", "d/at=07/[1].csv", "d-old/a.csv", "d.csv"):
        any_bucket.put(key, CSV)
    if any_bucket.scheme != "az":  # what a console writes for a new folder
        for key in ("d/", "d/at=07/", "d/at=08/"):
            any_bucket.put(key, b"")
    name = any_bucket.url.partition("://")[2]
    azure = f"abfss://{name}@{services.AZURE_ACCOUNT}.dfs.core.windows.net"
    other = {"s3": f"s3a://{name}", "gs": f"gcs://{name}", "az": azure}[any_bucket.scheme]
    for path, rows in {"": 160, "/d*": 160, "/d/at=07/[1].csv": 40, "/d/at=06*/*.csv": 40}.items():
        assert value(judged(other + path), "rows") == rows, path
    result = judged(f"{other}/d", {"slices": ["at"]})
    assert (value(result, "rows"), value(result, "rows", at="06:00")) == (80, 40)
    assert "empty_part" not in notes(result)


def test_an_archived_file_is_refused(any_bucket):
    any_bucket.put("a.csv", CSV)
    any_bucket.archive("a.csv")
    error = fault(f"{any_bucket.url}/a.csv")
    assert error.code == "storage_refused"
    assert ("BlobArchived" if any_bucket.scheme == "az" else "InvalidObjectState") in str(error)


def test_a_key_that_cannot_be_read_is_not_skipped(bucket):
    bucket.put("d/a.csv", CSV)
    bucket.put("d//b.csv", CSV)
    assert "rename that object" in str(fault(f"{bucket.url}/d"))


def test_rights_to_one_folder_are_enough(bucket, serve, variables):
    bucket.put("teams/ours/a.csv", CSV)
    store = os.environ["AWS_ENDPOINT_URL"]

    def guard(request):
        if "teams/ours/" not in request.path + request.args.get("prefix", ""):
            return refusing(403, "AccessDenied")(request)
        answer = client.request(request.method, store + request.full_path, headers=dict(request.headers))
        passed_on = Response(answer.content, answer.status_code)
        passed_on.headers.update(dict(answer.headers))
        return passed_on

    variables(AWS_ENDPOINT_URL=serve(guard)[0])
    with httpx.Client(trust_env=False) as client:
        for path in ("", "/", "/a.csv", "/a*"):
            assert value(judged(f"{bucket.url}/teams/ours{path}"), "rows") == 40
        assert fault(f"{bucket.url}/teams/theirs").code == "storage_refused"


@pytest.mark.parametrize("profile", ["keys", "process", "role", "variable"])
def test_aws_profiles(object_store, serve, variables, profile):
    url, requests = serve(refusing(404, "NoSuchBucket"))
    Path(".aws").mkdir()
    Path("keys.json").write_text(json.dumps({"Version": 1, "AccessKeyId": "PRINTED", "SecretAccessKey": "hunter2"}))
    Path(".aws/credentials").write_text("[keys]\naws_access_key_id = FILED\naws_secret_access_key = hunter2\n")
    role = "source_profile = keys\nrole_arn = arn:aws:iam::123456789012:role/reader"
    own = {"keys": "", "process": "credential_process = cat keys.json", "role": role, "variable": role}[profile]
    endpoint = object_store["AWS_ENDPOINT_URL"] if profile == "variable" else url
    Path(".aws/config").write_text(f"[profile {profile}]\nregion = eu-north-1\nendpoint_url = {endpoint}\n{own}\n")
    variables(AWS_PROFILE=profile, AWS_ENDPOINT_URL=None, AWS_ENDPOINT_URL_STS=object_store["AWS_ENDPOINT_URL"])
    variables(AWS_ENDPOINT_URL_S3=url if profile == "variable" else None)
    assert "no bucket" in complaint(judged("s3://bucket/a.csv"))
    key, _, region, *_ = requests[-1].headers["Authorization"].partition("Credential=")[2].split("/")
    assert key.startswith({"keys": "FILED", "process": "PRINTED"}.get(profile, "ASIA"))
    assert (region, "X-Amz-Security-Token" in requests[-1].headers) == ("eu-north-1", own == role)


def test_wrong_aws_settings(variables):
    Path(".aws").mkdir()
    Path(".aws/config").write_text("[profile p]\ncredential_process = sh -c 'echo hunter2 >&2; exit 1'\n")
    variables(AWS_PROFILE="p")
    assert "credential_process" in str(fault("s3://bucket/a.csv"))
    variables(AWS_PROFILE="absent")
    assert "(absent) could not be found" in str(fault("s3://bucket/a.csv"))
    with_dummy_keys(variables, "hunter2")
    variables(AWS_PROFILE=None)
    assert fault("s3://bucket/a.csv").code == "wrong_aws_setting"


def test_a_buckets_own_region_is_found(serve, variables, monkeypatch):
    url, requests = serve(lambda request: Response("", 403, {"x-amz-bucket-region": "ap-south-1"}))
    with_dummy_keys(variables, url)
    monkeypatch.setattr(aws, "_AWS_HOSTS", ("127.0.0.1",))
    fault("s3://bucket/a.csv")
    assert "/ap-south-1/s3/" in requests[-1].headers["Authorization"]


def test_googles_default_credentials(serve, variables):
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric import rsa

    answers = [
        Response('{"error": "invalid_grant hunter2"}', 400),
        Response('{"access_token": "T", "expires_in": 3600}'),
    ]
    tokens, asked = serve(lambda request: answers[len(asked) - 1])
    url, requests = serve(refusing(404, "NoSuchBucket"))
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()).decode()
    account = {"type": "service_account", "private_key": pem, "private_key_id": "1", "client_email": "a@b.invalid"}
    Path("key.json").write_text(json.dumps(account | {"token_uri": tokens, "project_id": "p"}))
    variables(STORAGE_EMULATOR_HOST=None, GOOGLE_BASE_URL=url, GOOGLE_APPLICATION_CREDENTIALS="key.json")
    assert fault("gs://bucket/a.csv").code == "storage_refused"
    assert "no bucket" in complaint(judged("gs://bucket/a.csv"))
    assert ({each.headers["Authorization"] for each in requests}, len(asked)) == ({"Bearer T"}, 2)
    variables(GOOGLE_APPLICATION_CREDENTIALS='{"private_key": "hunter2"}')
    assert fault("gs://bucket/a.csv").code == "no_credentials"


def test_azures_signed_in_user(serve, variables, tmp_path):
    url, requests = serve(refusing(404, "ContainerNotFound"))
    token = json.dumps({"accessToken": "T", "expires_on": int(time.time()) + 3600})
    Path("az").write_text(f"#!/bin/sh\necho asked >> {tmp_path}/asked\necho '{token}'\n")
    Path("az").chmod(0o755)
    variables(PATH=f"{tmp_path}:{os.environ['PATH']}", AZURE_TOKEN_CREDENTIALS="AzureCliCredential")
    variables(AZURE_STORAGE_ENDPOINT=url)
    assert "no bucket" in complaint(judged("abfss://box@account.dfs.core.windows.net/a.csv"))
    assert ({each.headers["Authorization"] for each in requests}, Path("asked").read_text()) == (
        {"Bearer T"},
        "asked\n",
    )


def test_azures_keys_and_tokens(azurite, variables):
    variables(**azurite)
    container = services.new_container()
    container.put("a.csv", CSV)
    path = f"{container.url}/a.csv"
    for wrong in ("aHVudGVyMg==", "hunter2!"):
        variables(AZURE_STORAGE_KEY=wrong)
        assert not isinstance(fault(path), TransientError)
    variables(AZURE_STORAGE_KEY=None, AZURE_STORAGE_SAS_TOKEN=services.azure_sas("w"))
    assert "sig=" not in str(fault(path))
    principal = {"AZURE_CLIENT_ID": "me", "AZURE_TENANT_ID": "us", "AZURE_CLIENT_SECRET": "hunter2"}
    variables(**principal, AZURE_AUTHORITY_HOST=azurite["AZURE_STORAGE_ENDPOINT"])  # the token comes first
    variables(AZURE_STORAGE_SAS_TOKEN=f"?{services.azure_sas('rl')}")
    assert value(judged(path), "rows") == 40
    variables(**dict.fromkeys([*azurite, "AZURE_STORAGE_SAS_TOKEN"]))
    start = f"AccountName={services.AZURE_ACCOUNT};BlobEndpoint={azurite['AZURE_STORAGE_ENDPOINT']}/;"
    for secret in (f"AccountKey={services.AZURE_KEY};", f"SharedAccessSignature={services.azure_sas()}"):
        variables(AZURE_STORAGE_CONNECTION_STRING=start + secret)
        assert value(judged(path), "rows") == 40
