"""Each source of Azure credentials, against an Azurite that speaks TLS and checks tokens."""

import base64
import ipaddress
import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from servers.proxy import Proxy, Reply
from servers.stores import Azurite


def make_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=tblctl test")
    now = datetime.now(UTC)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
    )
    certificate = builder.add_extension(host, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    paths = folder / "certificate.pem", folder / "key.pem"
    paths[0].write_bytes(certificate.public_bytes(pem))
    paths[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return paths


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Azurite(make_certificate(tmp_path_factory.mktemp("tls"))) as started:
        yield started


@pytest.fixture
def append(tblctl, table, loads, server):
    """Writes a row with only the given credentials. With `code`, returns the message."""

    def run(code=0, location=table, **env):
        keyless = {**server.env(), "AZURE_STORAGE_ACCOUNT_KEY": None}
        env = {**keyless, "SSL_CERT_FILE": server.certificate[0], **env}
        before = server.list(table)
        outcome = tblctl("append", location, loads.file("id|1"), code=code, env=env)
        assert (server.list(table) == before) == bool(code)
        return outcome.stdout + outcome.stderr

    return run


def token(seconds=3600):
    """Azurite checks the claims but not the signature."""
    now = int(time.time())
    claims = {"aud": "https://storage.azure.com", "iss": "https://sts.windows.net/tenant/"}
    claims |= {"iat": now - 120, "nbf": now - 120, "exp": now + seconds}
    parts = [json.dumps(part).encode() for part in ({"alg": "RS256", "typ": "JWT"}, claims, "x")]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def json_reply(status, **members):
    return Reply(status, json.dumps(members).encode())


def test_tls_is_verified(append, server):
    message = append(5, AZURE_STORAGE_KEY=server.key, SSL_CERT_FILE=None)
    assert "certificate" in message and "SSL_CERT_FILE" in message


def test_an_account_key_and_a_connection_string(append, server):
    append(AZURE_STORAGE_KEY=server.key)
    append(
        AZURE_STORAGE_CONNECTION_STRING=server.connection_string(), AZURE_STORAGE_ACCOUNT_NAME=None
    )
    wrong = base64.b64encode(b"not the key").decode()
    message = append(5, AZURE_STORAGE_KEY=wrong)
    assert "the key of account tblctltest was denied" in message and wrong not in message


def test_a_shared_access_signature_is_used_and_never_shown_or_stored(append, server, table):
    sas, reading = server.sas(), server.sas("rl")
    printed = append(AZURE_STORAGE_SAS_TOKEN=f"?{sas}") + append(location=f"{table}?{sas}")
    denial = append(5, location=f"{table}?{reading}")
    assert "shared access signature was denied write" in denial
    stored = b"".join(server.get(f"{table}/{name}") for name in server.list(table))
    assert "sig=" not in printed + denial and b"sig=" not in stored


def test_a_service_principal_and_a_workload_identity(append, write_file):
    def authority(request, forward):
        form = dict(parse_qsl(request.body.decode()))
        assert request.path == "/tenant/oauth2/v2.0/token"
        assert (form["client_id"], form["scope"]) == ("app", "https://storage.azure.com/.default")
        proof = form.get("client_secret") or form["client_assertion"]
        if proof != "s&cret+":
            detail = f"AADSTS7000215: {proof} is wrong"
            return json_reply(401, error="invalid_client", error_description=detail)
        return json_reply(200, access_token=token(), expires_in=3599)

    with Proxy(rule=authority) as stand_in:
        env = {"AZURE_AUTHORITY_HOST": stand_in.url, "AZURE_TENANT_ID": "tenant"}
        env["AZURE_CLIENT_ID"] = "app"
        append(AZURE_CLIENT_SECRET="s&cret+", **env)
        assert len(stand_in.requests) == 1
        append(AZURE_FEDERATED_TOKEN_FILE=write_file("token", "s&cret+\n"), **env)
        message = append(5, AZURE_CLIENT_SECRET="mistyped", **env)
    assert "service principal app" in message and "AADSTS7000215" in message
    assert "mistyped" not in message


def test_a_managed_identity_is_refreshed_when_it_expires(append):
    lives = [-60, 3600]

    def metadata(request, forward):
        assert request.path == "/metadata/identity/oauth2/token" and request.headers["metadata"]
        assert request.query["resource"] == "https://storage.azure.com/"
        life = lives.pop(0)
        return json_reply(200, access_token=token(life), expires_on=str(int(time.time()) + life))

    with Proxy(rule=metadata) as stand_in:
        append(AZURE_POD_IDENTITY_AUTHORITY_HOST=stand_in.url)
    assert not lives


def test_the_managed_identity_of_an_app_service(append):
    def endpoint(request, forward):
        assert (request.headers["x-identity-header"], request.query["client_id"]) == (
            "proof",
            "app",
        )
        return json_reply(200, access_token=token(), expires_on=str(int(time.time()) + 3600))

    with Proxy(rule=endpoint) as stand_in:
        append(
            IDENTITY_ENDPOINT=f"{stand_in.url}/msi", IDENTITY_HEADER="proof", AZURE_CLIENT_ID="app"
        )


def test_without_credentials_the_message_says_what_to_set(append):
    assert "AZURE_STORAGE_CONNECTION_STRING" in append(5)
    assert "AZURE_STORAGE_ACCOUNT" in append(
        2, AZURE_STORAGE_ACCOUNT_NAME=None, AZURE_STORAGE_KEY="a2V5"
    )
