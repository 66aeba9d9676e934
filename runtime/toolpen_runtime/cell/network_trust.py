"""Making the clients in a tool cell trust more certificate authorities."""

from __future__ import annotations

import functools
import os
import ssl
from typing import Any

_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",  # OpenSSL, and so Python's ssl, httpx, aiohttp and Go
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
)
# What libraries call their own copy of the public authorities: certifi and botocore, then stripe.
_PUBLIC_BUNDLES = ("cacert.pem", "ca-certificates.crt")


def trust(certificates: str) -> None:
    """Add authorities, in PEM form, wherever the public ones are trusted."""
    bundle = os.path.join(os.environ["TMPDIR"], ".toolpen-certificates.pem")
    public = ssl.get_default_verify_paths().cafile
    with open(bundle, "wb") as stream:
        if public:
            with open(public, "rb") as known:
                stream.write(known.read() + b"\n")
        stream.write(certificates.encode())
    os.environ.update(dict.fromkeys(_BUNDLE_VARIABLES, bundle))

    load = ssl.SSLContext.load_verify_locations

    @functools.wraps(load)
    def load_with_ours(
        context: ssl.SSLContext, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        load(context, cafile, capath, cadata)
        if cafile and os.path.basename(os.fsdecode(cafile)) in _PUBLIC_BUNDLES:
            load(context, cadata=certificates)

    ssl.SSLContext.load_verify_locations = load_with_ours  # type: ignore[method-assign,assignment]
