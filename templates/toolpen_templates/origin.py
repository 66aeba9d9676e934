"""Where a generated pack gets toolpen, which is on no index: a git URL, or a wheel in the pack."""

import base64
import hashlib
import io
import json
import re
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from urllib.parse import urlsplit

from toolpen_templates.errors import TemplateError

PACKAGES = ("toolpen", "toolpen_lint", "toolpen_runtime", "toolpen_sdk", "toolpen_templates")


@dataclass(frozen=True)
class GitOrigin:
    url: str
    revision: str

    @property
    def requirement(self) -> str:
        return f"toolpen @ git+{self.url}@{self.revision}"

    @property
    def files(self) -> dict[str, bytes]:
        return {}

    @property
    def action(self) -> str | None:
        """toolpen's GitHub Action, which a workflow can name only if toolpen is on GitHub."""
        address = urlsplit(self.url)
        if address.scheme != "https" or address.hostname != "github.com":
            return None
        return f"{address.path.strip('/').removesuffix('.git')}@{self.revision}"


@dataclass(frozen=True)
class WheelOrigin:
    name: str
    content: bytes

    @property
    def requirement(self) -> str:
        return f"./vendor/{self.name}"

    @property
    def files(self) -> dict[str, bytes]:
        return {f"vendor/{self.name}": self.content}


def find_origin(source: str | None = None) -> GitOrigin | WheelOrigin:
    """Read `--toolpen-source`, or else see where the running toolpen was installed from."""
    if source is None:
        record = json.loads(metadata.distribution("toolpen").read_text("direct_url.json") or "{}")
        if record.get("vcs_info", {}).get("vcs") == "git" and not record["url"].startswith("file:"):
            return _git_origin(f"{record['url']}@{record['vcs_info']['commit_id']}")
        return _running_wheel()
    if "://" in source or source.startswith("git@"):
        return _git_origin(source)
    if Path(source, "pyproject.toml").is_file():
        return _built_wheel(Path(source))
    return _given_wheel(Path(source))


def _git_origin(source: str) -> GitOrigin:
    address = urlsplit(re.sub(r"^git@([^:/]+):", r"ssh://git@\1/", source).removeprefix("git+"))
    path, _, revision = address.path.partition("@")
    # A token in the URL would be committed with the pack. An ssh URL's user name is no secret.
    user = f"{address.username}@" if address.scheme == "ssh" and address.username else ""
    url = f"{address.scheme}://{user}{address.netloc.rpartition('@')[2]}{path}"
    is_git_url = re.fullmatch(r"(https?|ssh|git|file)://[\w@:/.~%+-]+", url + revision)
    if path.endswith(".whl") or not is_git_url:
        raise TemplateError(
            "--toolpen-source takes a git URL such as https://HOST/toolpen.git@TAG, or a path."
        )
    return GitOrigin(url, revision or "HEAD")


def _given_wheel(path: Path) -> WheelOrigin:
    if not re.fullmatch(r"toolpen-[\w.+!-]+\.whl", path.name) or not zipfile.is_zipfile(path):
        raise TemplateError(
            f"--toolpen-source: {path} is not a git URL, a wheel of toolpen or a checkout of it."
        )
    return WheelOrigin(path.name, path.read_bytes())


def _built_wheel(checkout: Path) -> WheelOrigin:
    from uv import find_uv_bin

    with tempfile.TemporaryDirectory(prefix="toolpen-new-") as folder:
        command = [find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", folder]
        command.append(str(checkout.absolute()))
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise TemplateError(
                f"--toolpen-source: no wheel can be built from {checkout}: {done.stderr.strip()}"
            )
        return _given_wheel(next(Path(folder).glob("*.whl")))


def _running_wheel() -> WheelOrigin:
    """Return the running installation as a wheel. The one that it came from may be gone."""
    distribution = metadata.distribution("toolpen")
    info = f"toolpen-{distribution.version}.dist-info"
    members = {
        name: content for package in PACKAGES for name, content in _package_files(package).items()
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        text = distribution.read_text(name)
        if text:
            members[f"{info}/{name}"] = text.encode()
    record = [
        f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in members.items()
    ]
    members[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # Dated 1980, so that the same code gives the same wheel.
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return WheelOrigin(f"toolpen-{distribution.version}-py3-none-any.whl", wheel.getvalue())


def _package_files(package: str) -> dict[str, bytes]:
    spec = util.find_spec(package)
    if spec is None or spec.origin is None:
        raise TemplateError(f"This installation of toolpen lacks {package}. Pass --toolpen-source.")
    folder = Path(spec.origin).parent
    files = (
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    )
    return {path.relative_to(folder.parent).as_posix(): path.read_bytes() for path in files}


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
