"""A certificate authority that lives in memory, and can vouch for certain hosts only."""

from __future__ import annotations

import functools
import secrets
import ssl
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from toolpen_runtime.network.addresses import parse_address

MAX_CACHED_HOSTS = 256

_LIFETIME = timedelta(days=800)  # macOS trusts no server's certificate that lasts over 825 days.
_CLOCK_SKEW = timedelta(days=1)
_ALL_ADDRESSES = [x509.IPAddress(ip_network(every)) for every in ("0.0.0.0/0", "::/0")]


class Authority:
    """Issues certificates for `hosts`, which are written as in a grant. Its key is never stored."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"toolpen authority {secrets.token_hex(8)}")
        signs_certificates = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=False,
            encipher_only=False,
            decipher_only=False,
        )
        builder = (
            self._builder(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        limits = set(hosts)
        if "*" not in limits:
            builder = builder.add_extension(_name_constraints(limits), critical=True)
        self.certificate = self._sign(builder).decode()
        """The authority's own certificate in PEM form, for clients to trust."""
        self.server_context = functools.lru_cache(MAX_CACHED_HOSTS)(self._make_server_context)
        """Return the TLS settings of an HTTP/1.1 server for one host."""

    def _make_server_context(self, host: str) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_address(host)) if parse_address(host) else x509.DNSName(host)
        certificate = self._sign(
            self._builder(_name("toolpen gateway"), key)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # `ssl` reads a key only from a file, so it passes through one, under a one-time password.
        password = secrets.token_hex(32).encode()
        encrypted_key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "server.pem")
            path.write_bytes(certificate + encrypted_key)
            context.load_cert_chain(path, password=password)
        return context

    def _builder(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey
    ) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + _LIFETIME)
            .add_extension(key_id, critical=False)
            .add_extension(issuer_id, critical=False)
        )

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _name_constraints(hosts: set[str]) -> x509.NameConstraints:
    addresses = [x509.IPAddress(ip_network(host)) for host in hosts if parse_address(host)]
    names = [x509.DNSName(host.removeprefix("*.")) for host in hosts if not parse_address(host)]
    # A kind of name that the constraints do not mention is unconstrained, so both kinds appear.
    return x509.NameConstraints(
        permitted_subtrees=[*(names or [x509.DNSName("invalid")]), *addresses],
        excluded_subtrees=None if addresses else _ALL_ADDRESSES,
    )
