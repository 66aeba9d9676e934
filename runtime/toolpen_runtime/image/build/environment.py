"""The virtual environment of an image, through which a child Python sees what its parent does."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping

from toolpen_runtime.image.base.model import Base
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.layers import Entry, Link

SCRIPTS = f"{layout.ENVIRONMENT}/bin"
PYTHON = f"{SCRIPTS}/python"

# What an installer begins a script with: the second form is for a path that is long or has spaces.
_PYTHON_SHEBANG = re.compile(rb"#!.*python.*\n|#!/bin/sh\n'''exec' .*\n' '''\n")
_SCRIPT = """\
#!{python}
import pkgutil, sys
sys.exit(pkgutil.resolve_name({target!r})())
"""


def environment_files(base: Base) -> dict[str, Entry]:
    if base.python is None:
        return {}
    version = base.target.python_version
    settings = f"home = {posixpath.dirname(base.python)}\ninclude-system-site-packages = false\n"
    additions = "; ".join(f"site.addsitedir({folder!r})" for folder in layout.IMPORT_PATH)
    return {
        f"{layout.ENVIRONMENT}/pyvenv.cfg": settings.encode(),
        f"{layout.ENVIRONMENT}/lib/python{version}/site-packages/toolpen.pth": (
            f"import site; {additions}\n".encode()
        ),
        PYTHON: Link(base.python),
        f"{PYTHON}3": Link(base.python),
        f"{PYTHON}{version}": Link(base.python),
    }


def relocated_script(content: bytes) -> bytes:
    """Return an installed script with the image's Python in place of this machine's."""
    shebang = _PYTHON_SHEBANG.match(content)
    return f"#!{PYTHON}\n".encode() + content[shebang.end() :] if shebang else content


def console_scripts(targets: Mapping[str, str]) -> dict[str, Entry]:
    """Return a script for each `module:function`, by its path in the image."""
    return {
        f"{SCRIPTS}/{name}": _SCRIPT.format(python=PYTHON, target=target).encode()
        for name, target in targets.items()
        if re.fullmatch(r"\w[\w.+-]*", name) and not name.startswith("python")
    }
