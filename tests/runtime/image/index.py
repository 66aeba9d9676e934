"""A package index on loopback, which records what it is asked for."""

import gzip
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

from tests.runtime.image.samples import file, tar_of
from toolpen_runtime.image.build.distributions import installed_with_requirements
from toolpen_runtime.image.lock.lock_file import SDK_LIBRARIES

BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
_BACKEND = """
import os, shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    return os.path.basename(shutil.copy({name!r}, folder))
"""


def wheel(name, version, files, requires=(), tag="py3-none-any", python=">=3"):
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "License: MIT"]
    lines.append(f"Requires-Python: {python}")
    files = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join(
            [*lines, *(f"Requires-Dist: {text}" for text in requires), ""]
        ),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(
        f"{path},,\n" for path in [*files, f"{stem}.dist-info/RECORD"]
    )
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return {f"{stem}-{tag}.whl": stream.getvalue()}


def source_distribution(name, version, files, check=""):
    """Return an sdist whose build needs nothing from an index."""
    [(wheel_name, content)] = wheel(name, version, files).items()
    inside = {
        "pyproject.toml": BUILD_SYSTEM.encode(),
        "backend.py": (_BACKEND.format(name=wheel_name) + check).encode(),
        wheel_name: content,
    }
    tar = tar_of(*(file(f"{name}-{version}/{path}", data) for path, data in inside.items()))
    return {f"{name}-{version}.tar.gz": gzip.compress(tar, mtime=0)}


def sdk_wheels():
    """Return the libraries that the SDK needs, packed again from this installation."""
    wheels = {}
    for name, installed in installed_with_requirements(SDK_LIBRARIES).items():
        tops = {
            path.parts[0]
            for path in installed.files
            if not path.parts[0].endswith(("-info", "__", "."))
        }
        site = installed.locate_file("")
        paths = [
            path for top in sorted(tops) for path in (site / top, *sorted((site / top).rglob("*")))
        ]
        files = {
            p.relative_to(site).as_posix(): p.read_bytes()
            for p in paths
            if p.is_file() and p.suffix != ".pyc"
        }
        wheels |= wheel(name, installed.version, files, installed.requires or ())
    return wheels


class Index(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.asked = dict(files), []
        self.url = f"http://127.0.0.1:{self.server_port}/simple"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, kind, name, *_ = self.path.split("/")
        if kind == "simple":
            self.server.asked.append(name)
            body = "".join(
                f'<a href="/files/{path}#sha256={hashlib.sha256(content).hexdigest()}">{path}</a>'
                for path, content in self.server.files.items()
                if canonicalize_name(path.partition("-")[0]) == name
            ).encode()
        else:
            body = self.server.files.get(name, b"")
        self.send_response(200 if body else 404)
        self.send_header(
            "Content-Type", "text/html" if kind == "simple" else "application/octet-stream"
        )
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass
