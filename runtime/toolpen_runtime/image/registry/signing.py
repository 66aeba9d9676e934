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
# For each major version of cosign, what keeps it from calling Sigstore's public services when it
# signs. Version 3 is also told to write the form of signature that version 2 reads.
_SIGNING_OPTIONS = {
    2: ["--tlog-upload=false"],
    3: ["--tlog-upload=false", "--use-signing-config=false", "--new-bundle-format=false"],
}


def check_ready(key: str) -> None:
    """Raise unless cosign is installed and the key is a file or an address such as `env://NAME`."""
    if "://" not in key and not os.path.isfile(key):
        shown = "the key given" if "\n" in key else repr(key)  # It may be the key itself.
        raise PackError(
            f"{shown} is not a file. `cosign generate-key-pair` writes cosign.key and cosign.pub."
        )
    _cosign()


def sign(reference: Reference, key: str) -> None:
    options = _SIGNING_OPTIONS[min(_major_version(_cosign()), max(_SIGNING_OPTIONS))]
    with waiting("Signing the image"):
        problem = _run("sign", reference, key, "--yes", *options)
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
    if _major_version(_cosign()) < 3 and "no signatures found" in problem:
        problem += "\nThis is cosign 2, which cannot see a signature in cosign 3's bundle format."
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
def _major_version(cosign: str) -> int:
    report = subprocess.run([cosign, "version"], capture_output=True, errors="replace")
    found = re.search(r"GitVersion:\s*v?(\d+)\.", report.stdout + report.stderr)
    if found and int(found[1]) < min(_SIGNING_OPTIONS):
        raise PackError(f"{cosign} is version {found[1]}. Install version 2 or later.")
    return int(found[1]) if found else max(_SIGNING_OPTIONS)
