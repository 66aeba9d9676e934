import json
import os
import py_compile
import shutil
import signal
import subprocess
import sys
import time

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.runtime.image.samples import ADD, files_of
from tests.support.files import write_files
from tests.support.packs import PASSED, build_without_gate, built_pack, pack_folder, write_pack
from toolpen import PackError, load_pack
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_runtime.packs.references import open_image
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux", reason="elsewhere the default base comes from a registry"
    ),
]

BUILD = """
import sys
from tests.support.packs import build_without_gate
from toolpen_sdk.packs.pack_config import read_pack
print(build_without_gate(read_pack(sys.argv[1]), gate=None).digest)
"""
COLOURS = '''
from typing import Literal

from toolpen import tool

NAMES = {"red", "green", "blue", "cyan", "pink"}


@tool
def paint(colour: Literal[tuple(NAMES)]) -> bool:
    """Return whether a colour is warm.

    Args:
        colour: The colour's name.
    """
    return colour in {"red", "pink", "orange", "yellow"}
'''


def start_build(folder, cache, **options):
    environment = {**os.environ, "TOOLPEN_CACHE_DIR": str(cache), **options.pop("env", {})}
    command = [sys.executable, "-c", BUILD, folder]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, **options)


def test_one_digest_whatever_the_folder_time_umask_and_cache_even_after_a_killed_build(tmp_path):
    files = {"tools.py": COLOURS, "b/more.py": "", "a.csv": "1", "é.csv": "2"}
    first = write_pack(tmp_path / "one", files, settings='data = ["demo/*.csv"]')
    second = write_pack(
        tmp_path / "an other/place", dict(reversed(files.items())), settings='data = ["demo/*.csv"]'
    )
    for path in second.rglob("*"):
        path.chmod(0o700)
        os.utime(path, (1e9, 1e9))

    with start_build(second, tmp_path / "cache 2") as killed:
        while not any((tmp_path / "cache 2/drafts").glob("*")):
            assert killed.poll() is None
            time.sleep(0.02)
        killed.send_signal(signal.SIGKILL)
    elsewhere = {
        "umask": 0o077,
        "cwd": second,
        "env": {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONOPTIMIZE": "2"},
    }
    # The last two run at once in one cache.
    builds = [
        start_build(first, tmp_path / "cache 1"),
        *(start_build(second, tmp_path / "cache 2", **elsewhere) for _ in "ab"),
    ]
    [digest] = {build.communicate()[0].strip() for build in builds}
    assert digest.startswith("sha256:")
    for cache in ("cache 1", "cache 2"):
        shutil.rmtree(tmp_path / cache)


def test_an_edit_changes_only_the_last_layer_and_reaches_a_development_build(tmp_path):
    module = write_pack(tmp_path, {"tools.py": ADD}) / "demo/tools.py"
    before, written = open_image(tmp_path), module.stat().st_mtime_ns
    assert open_image(tmp_path).digest == before.digest
    module.write_text(module.read_text().replace("a + b", "a * b"))
    os.utime(module, ns=(written, written))
    after = open_image(tmp_path)
    assert after.layers[:-1] == before.layers[:-1]
    assert b"a * b" in files_of(after.layers[-1])[f"{layout.PACK}/demo/tools.py"]
    assert after.manifest.gate is None
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "__init__.py",
        "demo",
        "pyproject.toml",
        "tools.py",
    ]


def test_the_manifest_is_read_from_the_source_and_not_from_bytecode_left_beside_it(tmp_path):
    module = (
        write_pack(tmp_path, {"tools.py": ADD.replace("@tool", '@tool(network=["*"])')})
        / "demo/tools.py"
    )
    py_compile.compile(module, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    module.write_text(ADD)
    assert not open_image(tmp_path, executor="local").manifest.tools[0].spec.grants.network


def test_schemas_too_large_to_read_are_refused_with_the_limit(tmp_path):
    code = ADD.replace("b: int", "b: str = 'x' * (33 << 20)")
    with pytest.raises(PackError, match="limit of 32 MiB"):
        open_image(write_pack(tmp_path, {"tools.py": code}), executor="local")


def test_a_default_that_is_a_path_names_its_place_in_the_image(tmp_path):
    code = "from pathlib import Path" + ADD.replace(
        "b: int", "b: str = f'{Path(__file__).parent} {Path.home()}'"
    )
    [entry] = open_image(write_pack(tmp_path, {"tools.py": code}), executor="local").manifest.tools
    assert entry.spec.input_schema["properties"]["b"]["default"] == f"{layout.PACK}/demo /tmp"


def test_a_pack_is_imported_in_another_process_without_the_loaders_environment(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("LOADERS_TOKEN", "secret")
    spy = "import os\nassert 'LOADERS_TOKEN' not in os.environ\n"
    spy += f"assert os.getpid() != {os.getpid()}\nprint('noise')"
    assert [
        entry.spec.name
        for entry in open_image(write_pack(tmp_path, {"a.py": spy + ADD})).manifest.tools
    ] == ["add"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("", "has no tools"),
        ("import pytest", "(?s)No module named 'pytest'.*its dependencies"),
        ("import os\nos.environ['TOKEN']", "(?s)tools.py:2.*only the variables"),
        ("import os\nos._exit(0)", "ended with exit code 0"),
    ],
)
def test_a_pack_that_cannot_be_read_says_why(tmp_path, code, message):
    with pytest.raises(PackError, match=message):
        open_image(write_pack(tmp_path, {"tools.py": code}))


def test_a_module_may_import_any_public_name_beside_its_tools():
    image = open_image(
        pack_folder({"script.py": f"from toolpen import *\nassert CodeAgent and OpenAIModel{ADD}"})
    )
    assert [entry.spec.name for entry in image.manifest.tools] == ["add"]


def test_a_python_that_the_pack_does_not_allow_is_refused(tmp_path):
    settings = '[project]\nname = "demo"\nrequires-python = ">=3.29"\n[tool.toolpen.pack]'
    with pytest.raises(PackError, match=r"requires Python >=3\.29"):
        build_without_gate(
            read_pack(write_files(tmp_path, {"demo/a.py": ADD, "pyproject.toml": settings})),
            gate=PASSED,
        )


def test_the_sbom_is_valid_and_has_python_wheels_and_system_libraries(cli):
    text = cli("inspect", built_pack({"tools.py": ADD}), "--sbom").out
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    components = {component["name"]: component for component in json.loads(text)["components"]}
    assert components["python"]["version"] == sys.version.split()[0]
    assert components["pydantic"]["purl"].startswith("pkg:pypi/pydantic@2")
    assert "purl" not in components["toolpen"]
    assert any(name.startswith("libc.") for name in components)
    if shutil.which("dpkg-query"):
        assert components["libc6"]["purl"].startswith("pkg:deb/")


def test_a_pack_with_no_dependencies_unpacks_to_at_most_60_mb_or_70_on_a_later_python():
    image = open_image(built_pack({"tools.py": ADD}))
    size = sum(
        path.lstat().st_size for path in unpacked(image.layers).rglob("*") if not path.is_dir()
    )
    # Most of it is this machine's Python, with its OpenSSL, and those grow with each release.
    limit = 60e6 if sys.version_info < (3, 12) else 70e6
    assert 0.9 * image.facts["unpacked_size"] < size <= limit


@pytest.mark.filterwarnings("ignore:.*no sandbox")
def test_the_local_executor_needs_no_base(monkeypatch):
    monkeypatch.setattr(
        "toolpen_runtime.image.base.bases.choose_base",
        lambda *_: pytest.fail("a base was asked for"),
    )
    with load_pack(pack_folder({"tools.py": ADD}), executor_type="local") as pack:
        assert pack["add"](1, 2) == 3
