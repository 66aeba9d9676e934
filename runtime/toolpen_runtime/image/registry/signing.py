"""Signing and verifying an image in a registry with a key, by cosign.

No transparency log is used: it would make a private pack's name public, and need the internet at every load.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess

from toolpen_runtime.image.store.names import Reference
from toolpen_sdk.errors import PackError
from toolpen_sdk.text import shorten

_TIMEOUT_SECONDS = 300
# What keeps each major version of cosign from calling Sigstore's public services when it signs.
_OFFLINE_SIGNING = {
    2: ["--tlog-upload=false"],
    3: ["--tlog-upload=false", "--use-signing-config=false"],
}


def check_ready(key: str) -> None:
    """Raise unless cosign is installed and the key is a file, or an address such as `awskms://...` or `env://NAME`."""
    if "://" not in key and not os.path.isfile(key):
        shown = "the key given" if "\n" in key else repr(key)  # It may be the key itself.
        raise PackError(
            f"{shown} is not a file. `cosign generate-key-pair` writes cosign.key and cosign.pub."
        )
    _cosign()


def sign(reference: Reference, key: str) -> None:
    options = _OFFLINE_SIGNING[min(_major_version(_cosign()), max(_OFFLINE_SIGNING))]
    if problem := _run("sign", reference, key, "--yes", *options):
        raise PackError(
            f"cosign could not sign {reference}: {problem}\nA key's password goes in COSIGN_PASSWORD."
        )


def verify(reference: Reference, key: str) -> None:
    if problem := _run("verify", reference, key, "--insecure-ignore-tlog=true"):
        raise PackError(
            f"{reference} is refused: it has no valid signature by the key {key}. cosign says: {problem}"
        )


def _run(command: str, reference: Reference, key: str, *options: str) -> str | None:
    """Run cosign on a digest, and give its complaint if it fails."""
    check_ready(key)
    insecure = (
        ["--allow-http-registry", "--allow-insecure-registry"] if reference.is_insecure else []
    )
    try:
        done = subprocess.run(
            [_cosign(), command, f"--key={key}", *options, *insecure, str(reference)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"it gave no answer within {_TIMEOUT_SECONDS} s"
    if done.returncode == 0:
        return None
    complaint = re.search(r"(?m)^Error: (.+)", done.stderr)
    return (
        shorten(complaint[1] if complaint else done.stderr.strip(), 600)
        or f"exit code {done.returncode}"
    )


def _cosign() -> str:
    if not (path := shutil.which("cosign")):
        raise PackError(
            "signatures need the program `cosign`, which is not on PATH. Install version 2 or later."
        )
    return path


@functools.cache
def _major_version(cosign: str) -> int:
    report = subprocess.run([cosign, "version"], capture_output=True, errors="replace")
    found = re.search(r"GitVersion:\s*v?(\d+)\.", report.stdout + report.stderr)
    if found and int(found[1]) < min(_OFFLINE_SIGNING):
        raise PackError(f"{cosign} is version {found[1]}. Install version 2 or later.")
    return int(found[1]) if found else max(_OFFLINE_SIGNING)
