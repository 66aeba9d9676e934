"""The ORAS client, with Docker's stored credentials, time limits, and errors that say what to do.

Left as it is, that client waits for ever on a silent server, retries a wrong password for two minutes, must be told
beforehand how a registry authenticates, and rewrites manifests, which changes their digests.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.cookiejar import DefaultCookiePolicy
from json import loads
from typing import Any
from urllib.parse import urlsplit

import requests
from oras.auth.utils import get_basic_auth, parse_auth_header
from oras.container import Container
from oras.provider import Registry

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.documents import Descriptor
from toolpen_runtime.image.store.names import DOCKER_HUB, Reference
from toolpen_sdk.errors import PackError
from toolpen_sdk.text import shorten

_TIMEOUTS = (15, 120)  # Seconds to connect, and to wait for the next byte.
_BUSY = (429, 500, 502, 503, 504)
_PAUSES = (0.5, 2.0)


class _Session(requests.Session):
    def request(self, method: Any, url: Any, *arguments: Any, **options: Any) -> requests.Response:
        # Without an `auth` of its own, requests would let ~/.netrc replace the Authorization header.
        options = {"timeout": _TIMEOUTS, "auth": lambda request: request, **options}
        return super().request(method, url, *arguments, **options)


class Repository(Registry):  # type: ignore[misc]
    """One repository of a registry."""

    def __init__(self, reference: Reference, *, to_push: bool = False) -> None:
        super().__init__(tls_verify=_certificates(reference.registry))
        self._reference, self._to_push = reference, to_push
        host = "registry-1.docker.io" if reference.registry == DOCKER_HUB else reference.registry
        self._container = Container("repository", registry=host)
        self._container.repository = reference.repository
        self._authorization: dict[str, str] = {}
        self.session = self.auth.session = _Session()
        self.session.verify = self._tls_verify
        # Some registries take a client that returns their cookies for a browser, and demand a CSRF token of it.
        self.session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self.session.trust_env = (
            not reference.is_on_loopback
        )  # No proxy can reach this machine's loopback.
        self.prefix = self.auth.prefix = "http" if self._speaks_plain_http() else "https"

    def __enter__(self) -> Repository:
        return self

    def __exit__(self, *exception: object) -> None:
        self.session.close()

    def fetch_manifest(self, tag_or_digest: str) -> bytes | None:
        """Give a manifest or an index byte for byte, or None if the repository lacks it."""
        accepted = {"Accept": ", ".join((*layout.MANIFEST_TYPES, *layout.INDEX_TYPES))}
        with self.do_request(
            self._manifest_url(tag_or_digest), headers=accepted, stream=True
        ) as response:
            if response.status_code == 404:
                return None
            content = b"".join(self._body(response, layout.MAX_DOCUMENT_BYTES))
        if blobs.DIGEST.fullmatch(tag_or_digest) and blobs.digest_of(content) != tag_or_digest:
            raise PackError(
                f"{self._reference.registry} sent an altered manifest for {tag_or_digest}"
            )
        return content

    def send_manifest(self, manifest: Descriptor, tag_or_digest: str) -> None:
        headers = {"Content-Type": manifest.media_type}
        self.do_request(
            self._manifest_url(tag_or_digest), "PUT", blobs.read(manifest.digest), headers
        )

    def fetch_blob(self, blob: Descriptor) -> None:
        with self.get_blob(self._container, blob.digest, stream=True) as response:
            if response.status_code == 404:
                raise PackError(
                    f"{self._reference} is incomplete: the registry lacks its blob {blob.digest}"
                )
            blobs.add(self._body(response, blob.size), blob.digest)

    def has_blob(self, blob: Descriptor) -> bool:
        return bool(self.blob_exists(blob.to_json(), self._container))

    def send_blob(self, blob: Descriptor) -> None:
        blobs.verify(blob.digest)
        try:
            self.put_upload(str(blobs.path_of(blob.digest)), self._container, blob.to_json())
        except ValueError:
            raise PackError(
                f"{self._reference.registry} did not say where to upload. Is it a registry?"
            ) from None

    def do_request(
        self,
        url: str,
        method: str = "GET",
        data: bytes | None = None,
        headers: dict[str, str] | None = None,
        json: None = None,
        stream: bool = False,
    ) -> requests.Response:
        """Send a request. Raise for any refusal, but for the 404 of a look-up."""
        # An upload may be directed to a storage service, which has no claim to the registry's password.
        is_own = _origin(url) == _origin(f"{self.prefix}://{self._container.registry}")

        def send() -> requests.Response:
            sent = {**(headers or {}), **(self._authorization if is_own else {})}
            return self.session.request(
                method, url, data=data, headers=sent, stream=stream, verify=self._tls_verify
            )

        with self._explained():
            response = send()
            if (
                response.status_code == 401
                and is_own
                and self._answer(response.headers.get("WWW-Authenticate", ""))
            ):
                response = send()
            for pause in _PAUSES:
                if response.status_code in _BUSY:
                    time.sleep(pause)
                    response = send()
            if not response.ok and not (response.status_code == 404 and method in ("GET", "HEAD")):
                raise self._refusal(response)
        return response

    def _answer(self, challenge: str) -> bool:
        """Get what a challenge asks for, and tell whether there is now something to try."""
        login = _stored_login(self._reference.registry)
        if challenge.lower().startswith("basic") and "password" in login:
            self._authorization = {
                "Authorization": f"Basic {get_basic_auth(login['username'], login['password'])}"
            }
            return True
        asked = parse_auth_header(challenge)
        if not challenge.lower().startswith("bearer") or not asked.realm:
            return False
        if self.prefix == "https" and not asked.realm.startswith("https://"):
            raise PackError(
                f"{self._reference.registry} asks for the password over plain HTTP, so it was not sent."
            )
        if self._to_push:
            # A registry may hide a repository that does not exist yet from a token that can only pull.
            asked.scope = f"repository:{self._reference.repository}:pull,push"
        try:
            token = self._ask_for_token(asked, login)
            is_usable = not token or (token.isascii() and token.isprintable())
        except (AttributeError, RecursionError, requests.JSONDecodeError):
            is_usable = False
        if not is_usable:
            raise PackError(
                f"the token service of {self._reference.registry} gave an answer that is no token."
            )
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        return bool(token)

    def _ask_for_token(self, asked: Any, login: dict[str, str]) -> Any:
        if "identitytoken" in login:
            form = {
                "grant_type": "refresh_token",
                "refresh_token": login["identitytoken"],
                "client_id": "toolpen",
            }
            form |= {"service": asked.service, "scope": asked.scope}
            response = self.session.post(asked.realm, data=form, verify=self._tls_verify)
            return response.json().get("access_token") if response.ok else None
        if "password" in login:
            self.auth.set_basic_auth(login["username"], login["password"])
        return self.auth.request_token(asked)

    def _refusal(self, response: requests.Response) -> PackError:
        registry, said = self._reference.registry, f"{response.status_code} {response.reason}"
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            said += f": {shorten(loads(next(response.iter_content(8192), b''))['errors'][0]['message'], 300)}"
        if response.status_code in (401, 403):
            advice = (
                f"Log in with `docker login {registry}`, as a user who may use that repository."
            )
            return PackError(
                f"{registry} denied access to {self._reference.repository} ({said}). {advice}"
            )
        return PackError(f"{registry} refused a request for {self._reference.repository} ({said}).")

    def _body(self, response: requests.Response, limit: int) -> Iterator[bytes]:
        with self._explained():
            for chunk in response.iter_content(blobs.CHUNK_BYTES):
                if (limit := limit - len(chunk)) < 0:
                    raise PackError(
                        f"{self._reference.registry} sent more than it should for {self._reference}"
                    )
                yield chunk

    def _manifest_url(self, tag_or_digest: str) -> str:
        return f"{self.prefix}://{self._container.manifest_url(tag_or_digest)}"

    def _speaks_plain_http(self) -> bool:
        if self._reference.is_insecure:
            return True
        if self._reference.is_on_loopback:
            with self._explained():
                try:
                    self.session.head(f"https://{self._container.registry}/v2/")
                except requests.exceptions.SSLError as error:
                    return "CERTIFICATE_VERIFY_FAILED" not in str(error)
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        registry = self._reference.registry
        try:
            yield
        except requests.exceptions.SSLError as error:
            raise PackError(
                f"cannot make a trusted connection to {registry} ({_root_cause(error)}). Name its CA's certificate "
                "in SSL_CERT_FILE, or, if it has no TLS at all, list it in TOOLPEN_INSECURE_REGISTRIES."
            ) from None
        except requests.RequestException as error:
            raise PackError(
                f"the connection to {registry} failed ({_root_cause(error)}). Check the address and try again."
            ) from None


def _stored_login(registry: str) -> dict[str, str]:
    """Give what `docker login` has stored, in its settings or with a credential helper."""
    from docker.auth import load_config
    from docker.errors import DockerException

    try:
        found = load_config().resolve_authconfig(registry) or {}
    except (DockerException, RuntimeError, ValueError, TypeError, AttributeError) as error:
        detail = (
            error
            if isinstance(error, DockerException | RuntimeError)
            else "its config.json is malformed"
        )
        raise PackError(
            f"cannot read Docker's stored credentials ({detail}). Run `docker login {registry}`."
        ) from None
    return {name.lower(): value for name, value in found.items() if value is not None}


def _certificates(registry: str) -> str | bool:
    chosen = (os.environ.get(name, "") for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
    candidates = (f"/etc/docker/certs.d/{registry}/ca.crt", *chosen, layout.CERTIFICATES)
    return next((path for path in candidates if os.path.isfile(path)), True)


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().removesuffix(
        {"https": ":443"}.get(parts.scheme, ":80")
    )


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return shorten(str(getattr(error, "strerror", None) or error), 200)
