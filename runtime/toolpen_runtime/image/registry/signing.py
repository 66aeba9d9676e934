"""Signing and verifying an image in a registry with a key, by cosign.

No transparency log is used: it would make a private pack's name public, and every load would need
the internet.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess

from toolpen_runtime.image.store.names import Reference
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting
from toolpen_sdk.text import shorten

_TIMEOUT_SECONDS = 300
# What cosign 3 does by default: ask Sigstore's public services, and write a form of signature that
# cosign 2 does not see.
_NEW_DEFAULTS = ("--use-signing-config", "--new-bundle-format")


def check_ready(key: str) -> None:
    """Raise unless cosign is installed and the key is a file or an address such as `env://NAME`."""
    if "://" not in key and not os.path.isfile(key):
        shown = "the key given" if "\n" in key else repr(key)  # It may be the key itself.
        raise PackError(
            f"{shown} is not a file. `cosign generate-key-pair` writes cosign.key and cosign.pub."
        )
    _cosign()


def sign(reference: Reference, key: str) -> None:
    options = [f"{flag}=false" for flag in _NEW_DEFAULTS if flag in _signing_help(_cosign())]
    with waiting("Signing the image"):
        problem = _run("sign", reference, key, "--yes", "--tlog-upload=false", *options)
    if problem:
        raise PackError(
            f"cosign could not sign {reference}: {problem}\n"
            "A key's password goes in COSIGN_PASSWORD."
        )


def verify(reference: Reference, key: str) -> None:
    with waiting("Verifying the signature"):
        problem = _run("verify", reference, key, "--insecure-ignore-tlog=true")
    if not problem:
        return
    is_version_2 = "--use-signing-config=true" not in _signing_help(_cosign())
    if is_version_2 and "no signatures found" in problem:
        problem += "\nThis is cosign 2, which does not see signatures in cosign 3's own format."
        problem += " Install cosign 3, or have the pack signed by `toolpen publish`."
    raise PackError(
        f"{reference} is refused: it has no valid signature by the key {key}. "
        f"cosign says: {problem}"
    )


def _run(command: str, reference: Reference, key: str, *options: str) -> str | None:
    """Run cosign on a digest, and return its error if it fails."""
    check_ready(key)
    if reference.is_insecure:
        options += ("--allow-http-registry", "--allow-insecure-registry")
    try:
        done = subprocess.run(
            [_cosign(), command, f"--key={key}", *options, str(reference)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it gave no answer within {_TIMEOUT_SECONDS} s"
    if done.returncode == 0:
        return None
    error = re.search(r"(?m)^Error: (.+)", done.stderr)
    text = error[1] if error else done.stderr.strip()
    return shorten(text, 600) or f"exit code {done.returncode}"


def _cosign() -> str:
    path = shutil.which("cosign")
    if path is None:
        raise PackError(
            "signatures need the program `cosign`, which is not on PATH. "
            "Install version 2 or later."
        )
    return path


@functools.cache
def _signing_help(cosign: str) -> str:
    """Return the flags with their defaults. Some builds of cosign do not know their own version."""
    report = subprocess.run([cosign, "sign", "--help"], capture_output=True, errors="replace")
    return report.stdout + report.stderr
