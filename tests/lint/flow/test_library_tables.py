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
