import base64
import datetime
import ipaddress
import json
import os
import socket
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.runtime.image.samples import save, small_pack
from tests.support.files import write_files
from tests.support.registry import USER, running_registry, write_login
from toolpen import PackError
from toolpen_runtime.image.registry.client import Repository
from toolpen_runtime.image.registry.transfer import push
from toolpen_runtime.image.store import blobs
from toolpen_runtime.image.store.names import Reference
from toolpen_runtime.packs.references import open_image

pytestmark = pytest.mark.slow


@pytest.fixture
def archive(tmp_path, empty_cache):
    return save(small_pack(os.urandom(2000)), tmp_path / "rates.oci.tar")


@pytest.fixture
def target(registry):
    return f"{registry.host}/team/rates-{os.urandom(4).hex()}"


def test_a_pack_is_published_under_its_version_and_pulled_by_tag_or_digest(
    archive, target, cli, empty_cache
):
    digest = open_image(archive).digest
    assert cli("publish", archive, target).out == f"{target}:1.2.0@{digest}\n"
    for ref in (f"{target}:1.2.0", f"{target}@{digest}", f"{target}:1.2.0@{digest}"):
        empty_cache()
        image = open_image(ref)
        assert (image.digest, image.reference) == (digest, f"{target}@{digest}")
    assert open_image(f"127.0.0.1:1/cached/so-never-asked@{digest}").digest == digest


def test_a_tag_moves_only_by_force_and_only_new_blobs_are_sent(
    archive, target, cli, registry, tmp_path
):
    cli("publish", archive, target)
    assert cli("publish", archive, target).code == 0
    edited = small_pack(os.urandom(2000))
    refused = cli("publish", save(edited, tmp_path / "edited.tar"), target)
    assert (refused.code, open_image(f"{target}:1.2.0").digest) == (2, open_image(archive).digest)
    assert "--force" in refused.err
    assert cli("publish", tmp_path / "edited.tar", target, "--force").code == 0
    assert open_image(f"{target}:1.2.0").digest == edited.digest
    assert registry.uploads(target.partition("/")[2])[3:] == [
        edited.layers[-1].digest,
        edited.config_digest,
    ]


@pytest.mark.parametrize("gate", [None, {"passed": False}])
def test_an_image_with_no_passed_gate_is_not_published(archive, target, cli, registry, gate):
    assert (
        "no record of a passed gate"
        in cli("publish", save(small_pack(gate=gate), archive), target).err
    )
    assert "Run `toolpen build`" in cli("publish", archive.parent, target).err
    assert registry.uploads(target.partition("/")[2]) == []


@pytest.mark.parametrize(
    ("name", "message"),
    [("team/rates", "names no registry"), ("127.0.0.1:1/Rates", "not a reference to an image")],
)
def test_a_doubtful_target_is_refused(archive, cli, name, message):
    assert message in cli("publish", archive, name).err


@pytest.mark.parametrize("password", [None, "wrong"])
def test_a_missing_or_wrong_password_says_to_log_in(
    archive, target, cli, registry, tmp_path, monkeypatch, password
):
    monkeypatch.setenv(
        "DOCKER_CONFIG",
        str(write_login(tmp_path, registry.host if password else "other", password)),
    )
    result = cli("publish", archive, target)
    assert (result.code, f"docker login {registry.host}" in result.err) == (2, True)


def test_a_credential_helper_is_asked(archive, target, cli, tmp_path, monkeypatch):
    helper = f"""#!/bin/sh\necho '{{"Username": "{USER}", "Secret": "open sesame"}}'"""
    write_files(
        tmp_path, {"docker-credential-test": helper, "config.json": '{"credsStore": "test"}'}
    )
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    assert "docker-credential-test" in cli("publish", archive, target).err
    (tmp_path / "docker-credential-test").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert cli("publish", archive, target).code == 0


def test_a_missing_image_or_registry_is_named(target):
    with pytest.raises(PackError, match=f"has no image {target}:9"):
        open_image(f"{target}:9")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(PackError, match="Connection refused"):
            open_image(f"127.0.0.1:{unused.getsockname()[1]}/rates:1")


@pytest.mark.parametrize("part", ["descriptor", "config_descriptor", "layer"])
@pytest.mark.parametrize(
    "change",
    [lambda content: content.replace(content[-9:], bytes(9)), lambda content: content[:-9]],
)
def test_a_pull_that_is_altered_or_cut_off_caches_nothing_bad(
    archive, target, registry, empty_cache, part, change
):
    image = open_image(archive)
    reference = push(image, target)
    stored = registry.blob_file(getattr(image, part, image.layers[-1]).digest)
    whole, cache = stored.read_bytes(), empty_cache()
    stored.write_bytes(change(whole))
    with pytest.raises(PackError, match=r"altered|failed|refused"):
        open_image(reference)
    assert all(blobs.is_whole(f"sha256:{path.name}") for path in cache.glob("blobs/*"))
    assert list(cache.glob("drafts/*")) == []
    stored.write_bytes(whole)
    assert open_image(reference).digest == image.digest


def test_with_a_key_only_the_signed_image_loads(archive, target, cli, keys):
    assert cli("publish", archive, target, "--sign-key", keys / "ours.key").code == 0
    assert (
        open_image(f"{target}:1.2.0", verify_key=keys / "ours.pub").digest
        == open_image(archive).digest
    )
    with pytest.raises(PackError, match="no valid signature"):
        open_image(f"{target}:1.2.0", verify_key=keys / "theirs.pub")
    unsigned = push(small_pack(b"altered"), f"{target}:1.2.0")
    open_image(unsigned)  # Being in the cache must not help it.
    for ref in (f"{target}:1.2.0", unsigned):
        with pytest.raises(PackError, match="no valid signature"):
            open_image(ref, verify_key=keys / "ours.pub")


def test_a_signed_image_is_refused_under_the_tag_of_another_version(
    archive, target, cli, keys, caplog
):
    cli("publish", archive, target, "--sign-key", keys / "ours.key")
    for tag in ("2.0", "1.2.0-arm64", "latest"):
        cli("publish", archive, f"{target}:{tag}")
    with pytest.raises(PackError, match=r"the signed image is rates 1\.2\.0"):
        open_image(f"{target}:2.0", verify_key=keys / "ours.pub")
    for tag in ("1.2.0-arm64", "latest"):
        open_image(f"{target}:{tag}", verify_key=keys / "ours.pub")
    assert caplog.messages[-1] == f"{target}:latest is rates 1.2.0."


def test_a_signature_is_kept_where_cosign_2_looks_for_it(archive, target, cli, keys):
    digest = cli("publish", archive, target, "--sign-key", keys / "ours.key").out.split("@")[1]
    with Repository(Reference.parse(target)) as repository:
        assert repository.fetch_manifest(f"{digest.strip().replace(':', '-')}.sig")


def test_a_release_that_cannot_be_signed_gets_no_tag(archive, target, cli, keys, monkeypatch):
    assert "is not a file" in cli("publish", archive, target, "--sign-key", keys / "lost.key").err
    monkeypatch.setenv("COSIGN_PASSWORD", "wrong")
    assert "could not sign" in cli("publish", archive, target, "--sign-key", keys / "ours.key").err
    monkeypatch.setenv("PATH", "")
    assert (
        "need the program `cosign`"
        in cli("publish", archive, target, "--sign-key", keys / "ours.key").err
    )
    with pytest.raises(PackError, match="has no image"):
        open_image(f"{target}:1.2.0")


def write_certificate(folder):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=tests")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    (folder / "tls.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return folder / "tls.crt", folder / "tls.key"


@contextmanager
def token_service(certificate, key):
    """Hand out tokens as hosted registries do: one a scope, and only `pull` to a stranger."""
    jwt = pytest.importorskip("jwt")
    chain = {"x5c": [base64.b64encode(ssl.PEM_cert_to_DER_cert(certificate.read_text())).decode()]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"{USER}:sesame".encode()).decode()
            self.grant(
                parse_qs(urlsplit(self.path).query),
                self.headers["Authorization"] == f"Basic {login}",
            )

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.grant(form, form["refresh_token"] == ["sesame"])

        def grant(self, query, is_known):
            kind, name, actions = query["scope"][0].split(":")
            access = [
                {
                    "type": kind,
                    "name": name,
                    "actions": actions.split(",") if is_known else ["pull"],
                }
            ]
            claims = {
                "iss": "tests",
                "aud": "tests",
                "exp": int(time.time()) + 600,
                "access": access,
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps(
                    {"access_token": jwt.encode(claims, key.read_text(), "ES256", chain)}
                ).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        realm = f"https://127.0.0.1:{server.server_port}/token"
        try:
            yield {
                "token": {
                    "realm": realm,
                    "service": "tests",
                    "issuer": "tests",
                    "rootcertbundle": str(certificate),
                }
            }
        finally:
            server.shutdown()


def test_a_registry_with_tokens_and_a_private_ca_works(
    archive, cli, tmp_path, monkeypatch, empty_cache
):
    certificate, key = write_certificate(tmp_path)
    tls = {"certificate": str(certificate), "key": str(key)}
    with (
        token_service(certificate, key) as auth,
        running_registry(tmp_path, "sesame", auth=auth, tls=tls) as registry,
    ):
        target, login = f"{registry.host}/rates", registry.docker_config / "config.json"
        monkeypatch.setenv("DOCKER_CONFIG", str(registry.docker_config))
        monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
        assert "SSL_CERT_FILE" in cli("publish", archive, target).err
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert cli("publish", archive, target).code == 0
        login.write_text(json.dumps({"auths": {registry.host: {"identitytoken": "sesame"}}}))
        assert cli("publish", archive, f"{target}:second").code == 0
        login.write_text('{"credsStore": "not-installed"}')
        assert "denied access" in cli("publish", archive, f"{target}:third").err
        empty_cache()
        assert open_image(f"{target}:second").manifest.name == "rates"


@pytest.mark.parametrize(
    "answer", [b"[]", b"<html>", b'{"token": 7}', b'{"token": "a\\nb"}', b"[" * 100_000], ids=len
)
def test_a_token_service_that_talks_nonsense_is_named(answer, tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.startswith("/token") else 401)
            self.send_header("WWW-Authenticate", f'Bearer realm="http://{host}/token"')
            self.end_headers()
            self.wfile.write(answer)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("TOOLPEN_INSECURE_REGISTRIES", host)
        with pytest.raises(PackError, match="is no token"):
            open_image(f"{host}/rates:1")
        server.shutdown()


@pytest.mark.parametrize(
    ("text", "full"),
    [
        ("python:3.12-slim", "docker.io/library/python:3.12-slim"),
        ("index.docker.io/team/a_b", "docker.io/team/a_b"),
        ("localhost/a", "localhost/a"),
        ("[::1]:5000/a/b/c:V1", "[::1]:5000/a/b/c:V1"),
    ],
)
def test_references_are_read_as_docker_reads_them(text, full):
    assert str(Reference.parse(text)) == full


@pytest.mark.parametrize(
    "text",
    ["", "r.example/../a", "r.example/a?x", "r.example/a@sha256:1", "https://r.example/a", "-a"],
)
def test_a_malformed_reference_is_refused(text):
    with pytest.raises(PackError, match="is not a reference"):
        Reference.parse(text)
