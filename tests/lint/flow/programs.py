"""Small tools, written as a body under a shared header, for tests of the data flow."""

import textwrap

from tests.lint.linting import lint_files
from tests.support.files import write_files
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.settings import SettingsFinder
from toolpen_lint.project.project import Project
from toolpen_lint.tools.finder import tools_in

HEADER = """\
import ast, asyncio, base64, functools, importlib, io, ipaddress, json, logging, os, pickle
import re, shlex, shutil, socket, sqlite3, string, subprocess, sys, tempfile
import urllib.parse, urllib.request, httpx, requests, yaml
from pathlib import Path
from typing import Annotated, Literal, TypedDict
from pydantic import BaseModel, Field
from {framework} import Tool, tool

ROOT = Path("/data").resolve()
BASE = "https://api.example.com"
ALLOWED = {{"day", "total"}}
db = sqlite3.connect(":memory:")
"""


def source_of(program, framework="smolagents"):
    """Return a module. Text before `---` is its code, and the rest a tool's with `x` and `n`."""
    before, _, body = textwrap.dedent(program).strip("\n").rpartition("---\n")
    if "@tool" not in body and "(Tool)" not in body:
        body = f"@tool\nasync def act(x: str, n: int):\n{textwrap.indent(body, '    ')}"
    return f"{HEADER.format(framework=framework)}{before}\n{body}\n"


def findings_of(folder, program, prefix, framework="smolagents", files=None):
    report = lint_files(folder, {"tools.py": source_of(program, framework), **(files or {})})
    assert report.tools and not [finding for finding in report.findings if finding.code < "TP1"]
    return [finding for finding in report.findings if finding.rule.startswith(prefix)]


def tools_of(folder, files, path="tools.py"):
    root, disk = str(write_files(folder, files)), Disk()
    project = Project(root, SettingsFinder(disk, [root])(root), disk)
    return tools_in(project.load(f"{root}/{path}"))


def cases(text):
    """Split a text into programs at each `== name` line."""
    chunks = [chunk.partition("\n") for chunk in textwrap.dedent(text).split("\n== ")[1:]]
    return {name: program for name, _, program in chunks}
