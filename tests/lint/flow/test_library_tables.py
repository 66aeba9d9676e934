"""The tables of sinks agree with the signatures of libraries and the options of programs."""

import pytest

from tests.lint.flow.programs import findings_of, source_of, tools_of
from toolpen_lint.analysis.footprint import footprint_of

IMPORTS = """\
import boto3, dotenv, fabric, fitz, ftplib, git, http.client, jira, joblib, markitdown
import minio, netmiko, pandas, pg8000, pydantic_core, pymilvus, pymongo, pypdf, redis
import redshift_connector, slack_sdk, smtplib, valkey, aiosqlite
from playwright.sync_api import Page
---
"""


def rules_of(folder, body, prefix="tainted-"):
    findings = findings_of(folder, IMPORTS + body, prefix)
    return " ".join(sorted({finding.rule.removeprefix("tainted-") for finding in findings}))


def grants_of(folder, body):
    [tool] = tools_of(folder, {"tools.py": source_of(IMPORTS + body)})
    return footprint_of(tool).grants


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ('["git", "log", "-1", x]', "option"),
        ('["git", "log", "--patch", x]', "option"),
        ('["git", "commit", "-am", x]', ""),
        ('["kubectl", "patch", "pod", "a", "--patch", x]', ""),
        ('["ansible-playbook", "--tags", x, "site.yml"]', ""),
        ('["docker", "build", "-t", x, "."]', ""),
        ('["docker", "run", "-it", x]', "option"),
        ('["rg", "-r", x, "a"]', ""),
        ('["unzip", "-o", x]', "option"),
        ('["find", "--", x]', "option"),
        ('["find", "--"] + [x]', "option"),
        ('["find", ".", "-name", x]', ""),
        ('["cat", "-n", x]', "path"),
        ('["tail", "-f", x]', "path"),
        ('["tail", "-n", x, "a.log"]', ""),
        ('["cp", "-f", x, "a"]', "path"),
        ('["date", "-u", *x.split()]', "option"),
    ],
)
def test_a_word_is_judged_by_the_option_before_it(tmp_path, command, rules):
    assert rules_of(tmp_path, f"subprocess.run({command})") == rules


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ("pypdf.PdfReader(stream=x)", "path"),
        ("fitz.open(stream=x)", ""),
        ("dotenv.dotenv_values(dotenv_path=x)", "path"),
        ("joblib.dump(n, filename=x)", "path"),
        ("pandas.DataFrame().to_html(buf=x)", "path"),
        ("frame.to_json(x)", "path"),
        ("pydantic_core.to_json(x)", ""),
        ("frame.title.str.extractall(x)", ""),
        ('boto3.resource("s3").Bucket("a").download_file("key", x)', "path"),
        ('boto3.client("s3").download_file("a", x, "copy")', ""),
        ('minio.Minio("a.example").fget_object("a", "key", x)', "path"),
        ('Page().locator("input").set_input_files(x)', "path"),
        ('Page().set_input_files(x, "a.txt")', ""),
        ('slack_sdk.WebClient().files_upload_v2(content="a", filename=x)', ""),
        ('markitdown.MarkItDown().convert(f"https://a.example/?q={x}")', ""),
    ],
)
def test_only_the_argument_that_is_a_path_is_reported(tmp_path, body, rules):
    assert rules_of(tmp_path, body) == rules
