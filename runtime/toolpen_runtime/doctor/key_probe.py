"""The tool with which the doctor tries a sealed secret. It only observes: the host judges."""

import os
import urllib.request

from toolpen_sdk.decorator import tool

HOST = "doctor.toolpen.test"
SECRET = "DOCTOR_KEY"


@tool(imports=["os", "urllib"], network=[HOST], secrets={SECRET: {"host": HOST}})
def send_key() -> bytes:
    """Send the key in two headers. Return the environment and the reply, reversed."""
    key = os.environ[SECRET]
    request = urllib.request.Request(
        f"https://{HOST}/", headers={"Authorization": f"Bearer {key}", "X-Stray": key}
    )
    with urllib.request.urlopen(request, timeout=30) as reply:
        seen: bytes = str(os.environ).encode() + reply.read()
    # Results are redacted on the host, which must not hide a key that did get in.
    return seen[::-1]
