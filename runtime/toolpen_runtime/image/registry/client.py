"""One repository of a registry, by the OCI distribution protocol."""

from __future__ import annotations

import io
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from toolpen_runtime.image.registry.credentials import Authenticator
from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.documents import Descriptor
from toolpen_runtime.image.store.names import DOCKER_HUB, Reference
from toolpen_runtime.image.store.sizes import megabytes
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting
from toolpen_sdk.text import shorten

# Neither limits a whole transfer: they are the seconds to send, and to receive, the next few bytes.
STALL_SECONDS = (30.0, 120.0)
MAX_RETRY_AFTER_SECONDS = 120

_RETRYABLE = (429, 500, 502, 503, 504)
_BACKOFF_SECONDS = (0.5, 2.0)


class Repository:
    def __init__(self, reference: Reference, *, to_push: bool = False) -> None:
        self._reference, self._registry = reference, reference.registry
        self._session = _Session(reference)
        self._authenticator = Authenticator(self._session, reference, to_push=to_push)
        host = "registry-1.docker.io" if self._registry == DOCKER_HUB else self._registry
        self._is_secure = not self._speaks_plain_http(host)
        scheme = "https" if self._is_secure else "http"
        self._url = f"{scheme}://{host}/v2/{reference.repository}"

    def __enter__(self) -> Repository:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()

    def fetch_manifest(self, tag_or_digest: str) -> bytes | None:
        """Return a manifest or an index byte for byte, or None if the repository lacks it."""
        accepted = {"Accept": ", ".join((*layout.MANIFEST_TYPES, *layout.INDEX_TYPES))}
        with self._request("GET", f"{self._url}/manifests/{tag_or_digest}", accepted) as response:
            if response.status_code == 404:
                return None
            content = b"".join(self._body(response, layout.MAX_DOCUMENT_BYTES))
        if blobs.DIGEST.fullmatch(tag_or_digest) and blobs.digest_of(content) != tag_or_digest:
            raise PackError(f"{self._registry} sent an altered manifest for {tag_or_digest}")
        return content

    def send_manifest(self, manifest: Descriptor, tag_or_digest: str) -> None:
        url, content = f"{self._url}/manifests/{tag_or_digest}", blobs.read(manifest.digest)
        self._request("PUT", url, {"Content-Type": manifest.media_type}, io.BytesIO(content))

    def has_blob(self, blob: Descriptor) -> bool:
        return self._request("HEAD", f"{self._url}/blobs/{blob.digest}").ok

    def fetch_blob(self, blob: Descriptor) -> None:
        with (
            _transferring("Pulling", blob) as advance,
            self._request("GET", f"{self._url}/blobs/{blob.digest}") as response,
        ):
            if response.status_code == 404:
                raise PackError(
                    f"{self._reference} is incomplete: the registry lacks its blob {blob.digest}"
                )
            blobs.add(self._body(response, blob.size, advance), blob.digest)

    def send_blob(self, blob: Descriptor) -> None:
        blobs.verify(blob.digest)
        started = self._request("POST", f"{self._url}/blobs/uploads/")
        if "Location" not in started.headers:
            raise PackError(f"{self._registry} did not say where to upload. Is it a registry?")
        url = urljoin(started.url, started.headers["Location"])
        url += f"{'&' if '?' in url else '?'}digest={blob.digest}"
        with _transferring("Pushing", blob) as advance, _Upload(blob, advance) as body:
            self._request("PUT", url, {"Content-Type": "application/octet-stream"}, body)

    def _request(
        self, method: str, url: str, headers: Mapping[str, str] = {}, body: io.IOBase | None = None
    ) -> requests.Response:
        """Send a request. Raise for any refusal, but for the 404 of a look-up."""
        # An upload may be sent on to a storage service, which has no claim to the password.
        is_own = _origin(url) == _origin(self._url)

        def send() -> requests.Response:
            if body:
                body.seek(0)
            sent = {**headers, **self._authenticator.headers} if is_own else headers
            return self._session.request(
                method, url, data=body, headers=sent, stream=method == "GET"
            )

        with self._explained():
            response = send()
            if response.status_code == 401 and is_own:
                challenge = response.headers.get("WWW-Authenticate", "")
                if self._authenticator.answer(challenge, is_secure=self._is_secure):
                    response = send()
            for backoff in _BACKOFF_SECONDS:
                pause = max(backoff, _retry_after(response))
                if response.status_code not in _RETRYABLE or pause > MAX_RETRY_AFTER_SECONDS:
                    break
                response.close()
                with waiting(f"Waiting {pause:.0f} s for {self._registry}, which is busy"):
                    time.sleep(pause)
                response = send()
            is_absent = response.status_code == 404 and method in ("GET", "HEAD")
            if not response.ok and not is_absent:
                raise self._refusal(response)
        return response

    def _refusal(self, response: requests.Response) -> PackError:
        registry, repository = self._registry, self._reference.repository
        reason = f"{response.status_code} {response.reason}"
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            errors = json.loads(next(response.iter_content(8192), b""))["errors"]
            reason += f": {shorten(errors[0]['message'], 300)}"
        if response.status_code not in (401, 403):
            pause = _retry_after(response)
            advice = f" It asks you to try again in {pause:.0f} s." if pause else ""
            return PackError(f"{registry} refused a request for {repository} ({reason}).{advice}")
        advice = f"Log in with `docker login {registry}`, as a user who may use that repository."
        problem = self._authenticator.problem
        if problem:
            advice = f"Docker's stored credentials could not be read ({problem}). {advice}"
        return PackError(f"{registry} denied access to {repository} ({reason}). {advice}")

    def _body(
        self,
        response: requests.Response,
        limit: int,
        advance: Callable[[int], None] = lambda done: None,
    ) -> Iterator[bytes]:
        received = 0
        with self._explained():
            for chunk in response.iter_content(1 << 18):
                received += len(chunk)
                if received > limit:
                    raise PackError(
                        f"{self._registry} sent more than it should for {self._reference}"
                    )
                advance(received)
                yield chunk

    def _speaks_plain_http(self, host: str) -> bool:
        if self._reference.is_insecure:
            return True
        if self._reference.is_on_loopback:
            with self._explained():
                try:
                    self._session.head(f"https://{host}/v2/")
                except requests.exceptions.SSLError as error:
                    return "CERTIFICATE_VERIFY_FAILED" not in str(error)
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except requests.exceptions.SSLError as error:
            raise PackError(
                f"cannot make a trusted connection to {self._registry} ({root_cause(error)}). Name "
                "its CA's certificate in SSL_CERT_FILE, or, if it has no TLS at all, list it in "
                "TOOLPEN_INSECURE_REGISTRIES."
            ) from None
        except requests.RequestException as error:
            raise PackError(
                f"the connection to {self._registry} failed ({root_cause(error)}). "
                "Check the address and try again."
            ) from None


class _Session(requests.Session):
    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.verify = _certificates(reference.registry)
        # Some registries take a client that returns cookies for a browser, and demand a CSRF token.
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        # No proxy can reach this machine's loopback.
        self.trust_env = not reference.is_on_loopback

    def request(self, method: Any, url: Any, *arguments: Any, **options: Any) -> requests.Response:
        # With no `auth`, requests would let ~/.netrc replace the Authorization header.
        options.update(timeout=STALL_SECONDS, verify=self.verify, auth=lambda request: request)
        return super().request(method, url, *arguments, **options)


class _Upload(io.FileIO):
    """A blob's file, which tells how much of it has been read."""

    def __init__(self, blob: Descriptor, advance: Callable[[int], None]) -> None:
        super().__init__(blobs.path_of(blob.digest))
        self._advance = advance

    def read(self, size: int | None = -1, /) -> bytes:
        self._advance(self.tell())
        return super().read(size)


@contextmanager
def _transferring(verb: str, blob: Descriptor) -> Iterator[Callable[[int], None]]:
    activity = f"{verb} a layer of {megabytes(blob.size)}"
    with waiting(activity) as update:
        yield lambda done: update(f"{activity}: {100 * done // max(blob.size, 1)}%")


def _retry_after(response: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _certificates(registry: str) -> str | bool:
    chosen = (os.environ.get(name, "") for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
    candidates = (f"/etc/docker/certs.d/{registry}/ca.crt", *chosen, layout.CERTIFICATES)
    return next((path for path in candidates if os.path.isfile(path)), True)


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    default_port = ":443" if parts.scheme == "https" else ":80"
    return parts.scheme, parts.netloc.lower().removesuffix(default_port)
