"""The pytest entry point.

pytest loads it in every project, so it imports nothing more until it has found a pack.
"""

import argparse
import os
from pathlib import Path

import pytest

pytest_plugins = ["toolpen.testing.rule_examples"]

_OPTIONS = {
    "--toolpen-update": "write the tools' schema snapshots",
    "--toolpen-fuzz": "call read-only tools with arguments drawn from their schemas",
    "--toolpen-no-guard": "let tools do what they have not declared",
    "--toolpen-gate": "insist on the guard and the contract tests, as `toolpen check` does",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("toolpen", "tests of a toolpen pack")
    group.addoption(
        "--toolpen-executor",
        metavar="NAME",
        help="send the fixtures' calls to cells: docker or sandbox",
    )
    for option, purpose in _OPTIONS.items():
        group.addoption(option, action="store_true", help=purpose)
    # The gate passes these two.
    group.addoption("--toolpen-in-cell", action="store_true", help=argparse.SUPPRESS)
    group.addoption("--toolpen-placeholders", default="{}", help=argparse.SUPPRESS)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = vars(early_config.known_args_namespace)
    folders = list(filter(_may_be_in_a_pack, _starting_points(early_config, options)))
    if folders:
        from toolpen.testing.run import start

        if start(early_config, folders):
            return
    for option in ("--toolpen-executor", *_OPTIONS):
        if options.get(option[2:].replace("-", "_")):
            raise pytest.UsageError(
                f"{option} works only in a pack: a project with [tool.toolpen.pack]."
            )


def _starting_points(config: pytest.Config, options: dict[str, list[str]]) -> list[Path]:
    here = config.invocation_params.dir
    named = [here / argument.partition("::")[0] for argument in options["file_or_dir"]]
    if not named and here == config.rootpath:
        named = [path for pattern in config.getini("testpaths") for path in _matches(here, pattern)]
    folders = (
        path if os.path.isdir(path) else path.parent for path in named if os.path.exists(path)
    )
    return list(dict.fromkeys([here, *(Path(os.path.abspath(folder)) for folder in folders)]))


def _matches(folder: Path, pattern: str) -> list[Path]:
    import glob

    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]


def _may_be_in_a_pack(start: Path) -> bool:
    for folder in (start, *start.parents):
        try:
            content = (folder / "pyproject.toml").read_bytes()
        except OSError:
            continue
        if b"toolpen" in content and _has_pack_table(content):
            return True
    return False


def _has_pack_table(content: bytes) -> bool:
    import tomllib

    try:
        return "pack" in tomllib.loads(content.decode("utf-8-sig"))["tool"]["toolpen"]
    except (KeyError, TypeError):
        return False
    except ValueError:
        # Reading the pack will say what is wrong with the file.
        return b"toolpen.pack" in content
