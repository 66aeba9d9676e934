"""The tables of sinks agree with the signatures of libraries and the options of programs."""

import pytest

from tests.lint.flow.programs import findings_of, source_of, tools_of
from toolpen_lint.analysis.footprint import footprint_of

IMPORTS = """\
import boto3, dotenv, fabric, fitz, ftplib, git, http.client, jira, joblib, markitdown
import minio, netmiko, pandas, pg8000, pydantic_core, pymilvus, pymongo, pypdf, redis
import asyncssh, redshift_connector, slack_sdk, smtplib, valkey, aiosqlite
import aiofiles, asyncmy, configparser, curl_cffi, httpx2, jsonpickle, matplotlib, mysql
import oracledb, pexpect, pikepdf, poplib, PyPDF2, supabase, telnetlib, torchaudio, websockets
import confluent_kafka, faster_whisper, lancedb, ldap3, libtmux, mlx_whisper, pypandoc, whisper
from databricks.sdk import WorkspaceClient
from googleapiclient.discovery import build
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
        ('["base64", "-w", x, "a"]', ""),
        ('["strings", "-t", x, "a"]', ""),
        ('["xxd", "-g", x, "a"]', ""),
        ('["pdftotext", "-enc", "UTF-8", x, "-"]', "path"),
        ('["pdftotext", "-upw", x, "a.pdf"]', ""),
        ('["pdftotext", "a.pdf", x]', "path"),
        ('["touch", "-d", x, "a"]', ""),
        ('["mkdir", "--mode", x, "a"]', ""),
        ('["ruby", "-I", "lib", x]', "eval"),
        ('["php", "-d", "memory_limit=1G", x]', "eval"),
        ('["bash", "-o", "pipefail", x]', "eval"),
        ('["ansible-playbook", "--limit", x, "site.yml"]', ""),
        ('["ansible-playbook", "--inventory", "hosts", "--", x]', "eval"),
        ('["ansible-playbook", "--", "site.yml", x]', "eval"),
        ('["ansible-playbook", "--check", x]', "eval option"),
        ('["pip", "install", "--target", x, "a"]', ""),
        ('["npx", "-f", x]', "eval"),
        ('["uvx", "--python", "3.12", x]', "eval"),
        ('["unzip", "a.zip", "--", x]', "option"),
        ('["py.test", "--", x]', "eval option"),
        ('["mariadb", x]', "option"),
        ('["curl", "--show-error", x]', "option url"),
        ('["wget", "-nv", x]', "option url"),
        ('["rg", "--fixed-strings", x]', "option"),
        ('["rsync", "--archive", x, "a"]', "option"),
        ('["pytest", "--exitfirst", x]', "eval option"),
        ('["kubectl", "exec", "--stdin", x]', "option"),
        ('["docker", "run", "--detach", x]', "option"),
    ],
)
def test_a_word_is_judged_by_the_option_before_it(tmp_path, command, rules):
    assert rules_of(tmp_path, f"subprocess.run({command})") == rules


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ('["bash", "-e", "-c", x]', "shell"),
        ('["bash", "-euo", "pipefail", "-c", x]', "shell"),
        ('["bash", "-c", \'wc -l "$1"\', "count", x]', ""),
        ('["bash", "run.sh", "-c", x]', ""),
        ('["powershell", "-ExecutionPolicy", "Bypass", "-command", x]', "shell"),
        ('["pwsh", "-Command", "Get-Item", x]', "shell"),
        ('["pwsh", "-File", "run.ps1", x]', ""),
        ('["cmd", "/d", "/c", "start", x]', "shell"),
        ('["python3.12", "-X", "utf8", "-c", x]', "eval"),
        ('["python", "-c", "import sys", x]', ""),
        ('["osascript", "-e", "beep", "-e", x]', "eval"),
        ('["osascript", "-l", "JavaScript", "-e", x]', "eval"),
        ('["node", "-r", "dotenv/config", "-p", x]', "eval"),
        ('["perl", "-pe", x, "a.txt"]', "eval"),
        ('["sed", "-i", f"s/a/{x}/", "a.txt"]', "eval"),
        ('["sed", "-f", "edits.sed", "--", x]', ""),
        ('["awk", "-F", ",", "--", x, "a.csv"]', "eval"),
        ('["awk", "-v", f"name={x}", "$1 == name", "a.csv"]', ""),
        ('["sudo", "-u", "me", "git", "log", x]', "option"),
        ('["uv", "run", "--with", "rich", "python", x]', "eval"),
        ('["npm", "i", "--", x]', "eval"),
        ('["tmux", "send-keys", "-t", "main", f"ls {x}", "Enter"]', "shell"),
        ('["tmux", "-L", "own", "send", "-l", x]', "shell"),
        ('["tmux", "send-keys", "-t", x, "ls", "Enter"]', ""),
        ('["tmux", "send-keys", f"ls {shlex.quote(x)}", "Enter"]', ""),
        ('["tmux", "new-session", "-d", "-s", "main", x]', "shell"),
        ('["tmux", "new-session", "-d", "-s", x, "-c", x]', ""),
        ('["tmux", "new-window", "wc", x]', ""),
    ],
)
def test_code_is_found_wherever_its_program_takes_it(tmp_path, command, rules):
    assert rules_of(tmp_path, f"subprocess.run({command})") == rules


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ('pexpect.spawn("bash", ["-c", x])', "shell"),
        ('os.spawnlp(os.P_WAIT, "git", "git", "log", x)', "option"),
        ('os.spawnv(os.P_WAIT, x, ["a"])', "shell"),
        ('os.execlp("python", "python", x)', "eval"),
        ('asyncssh.connect("a.example").create_process(f"ls {x}")', "shell"),
        ('netmiko.ConnectHandler().send_config_set([f"hostname {x}"])', "shell"),
        ('libtmux.Server().panes[0].send_keys(f"ls {x}")', "shell"),
        ("window.active_pane.send_keys(cmd=x)", "shell"),
        ("search_box.send_keys(x)", ""),
    ],
)
def test_a_command_is_read_whole_however_it_is_passed(tmp_path, body, rules):
    assert rules_of(tmp_path, body) == rules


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
        ("torchaudio.save(uri=x, src=n, sample_rate=n)", "path"),
        ('shutil.unpack_archive("a.zip", extract_dir=x)', "path"),
        ('shutil.make_archive(base_name=x, format="zip")', "path"),
        ("configparser.ConfigParser().read(filenames=x)", "path"),
        ('await aiofiles.os.rename("a", x)', "path"),
        ("pikepdf.Pdf.open(x)", "path"),
        ("PyPDF2.PdfMerger().write(fileobj=x)", "path"),
        ("matplotlib.image.imsave(x, n)", "path"),
        ('shutil.make_archive("a", "zip", x)', "path"),
        ('shutil.make_archive("a", "zip", root_dir="b", base_dir=x)', "path"),
        ('shutil.make_archive("a", x, "b")', ""),
        ('pypandoc.convert_text("a", "docx", format="md", outputfile=x)', "path"),
        ('pypandoc.convert_text(x, "html", format="md")', ""),
        ('pypandoc.convert_file("a.md", "docx", outputfile=x)', "path"),
        ('pypandoc.convert_file(x, "html")', "path"),
        ("whisper.load_audio(x)", "path"),
        ('whisper.load_model("base").transcribe("a.wav", language=x)', ""),
        ('faster_whisper.WhisperModel("base").transcribe(audio=x)', "path"),
        ('faster_whisper.WhisperModel("base").transcribe(io.BytesIO(base64.b64decode(x)))', ""),
        ("mlx_whisper.transcribe(x)", "path"),
    ],
)
def test_only_the_argument_that_is_a_path_is_reported(tmp_path, body, rules):
    assert rules_of(tmp_path, body) == rules


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ('pg8000.connect(x, "db.example")', ""),
        ('pg8000.connect("user", x)', "url"),
        ("redshift_connector.connect(x)", ""),
        ("valkey.Valkey(host=x)", "url"),
        ("netmiko.ConnectHandler(ip=x)", "url"),
        ("ftplib.FTP().connect(x)", "url"),
        ('aiosqlite.connect("a.db").executescript(sql_script=f"DROP TABLE {x}")', "sql"),
        ('pymilvus.MilvusClient().query("books", f"title == \'{x}\'")', "query"),
        ('pymilvus.MilvusClient().query(f"books_{x}")', ""),
        ('jira.JIRA().enhanced_search_issues(f"project = {x}")', "query"),
        ("git.Repo().iter_commits(rev=x)", "option"),
        ("git.Repo().iter_commits(paths=x)", ""),
        ('asyncmy.connect("user", "word", None, x)', "url"),
        ("redis.StrictRedis.from_url(x)", "url"),
        ("valkey.asyncio.Valkey.from_url(x)", "url"),
        ("oracledb.connect_async(x)", "url"),
        ("mysql.connector.aio.connect(host=x)", "url"),
        ('supabase.acreate_client(x, "key")', "url"),
        ('pymilvus.AsyncMilvusClient().query("books", f"title == \'{x}\'")', "query"),
        ("pymilvus.AsyncMilvusClient(x)", "url"),
        ("websockets.sync.client.connect(x)", "url"),
        ('httpx2.stream("GET", x)', "url"),
        ('httpx2.Client().send(httpx2.Request("GET", x))', "url"),
        ('curl_cffi.request("GET", x)', "url"),
        ("jsonpickle.loads(x)", "deserialize"),
        ("import langchain_experimental.tools as t\nt.PythonREPLTool().ainvoke(x)", "eval"),
        ("pexpect.popen_spawn.PopenSpawn(cmd=x)", "shell"),
        ("pexpect.runu(x)", "shell"),
        ('netmiko.ConnectHandler(ip="a").send_config_set(config_commands=x)', "shell"),
        ('confluent_kafka.admin.AdminClient({"bootstrap.servers": x})', "url"),
        ('confluent_kafka.Consumer({"bootstrap.servers": "a.example", "group.id": x})', ""),
        ("WorkspaceClient(host=x)", "url"),
        ('api = WorkspaceClient().statement_execution\napi.execute_statement(x, "a")', "sql"),
        ('WorkspaceClient().statement_execution.execute_statement("SELECT 1", x)', ""),
        ("WorkspaceClient().serving_endpoints.query(x)", ""),
    ],
)
def test_a_client_s_arguments_are_read_where_it_takes_them(tmp_path, body, rules):
    assert rules_of(tmp_path, body) == rules


@pytest.mark.parametrize(
    ("body", "hosts"),
    [
        ('redis.Redis("a.example", 6380)', {"a.example:6380"}),
        ('ldap3.Server("a.example")', {"a.example:389"}),
        ('ldap3.Server("a.example", use_ssl=True)', {"a.example:636"}),
        ('ldap3.Server("a.example", 3269, True)', {"a.example:3269"}),
        ('pymongo.MongoClient(host="mongodb://a.example:27018")', {"a.example:27018"}),
        ('ftplib.FTP("a.example", "user")', {"a.example:21"}),
        ('fabric.Connection("a.example", "user", 2222)', {"a.example:2222"}),
        ('pymongo.MongoClient("a.example", 27018)', {"a.example:27018"}),
        ("slack_sdk.WebClient().files_upload_v2(content=x)", {"slack.com", "files.slack.com"}),
        ("from geopy import Nominatim\nNominatim().geocode(x)", {"nominatim.openstreetmap.org"}),
        (
            "from langchain_community.utilities.wikipedia import WikipediaAPIWrapper\n"
            "WikipediaAPIWrapper().run(x)",
            {"*.wikipedia.org"},
        ),
    ],
)
def test_a_client_is_granted_the_host_and_port_that_it_uses(tmp_path, body, hosts):
    assert set(grants_of(tmp_path, body).network) == hosts


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ('smtplib.SMTP("a.example", 25, "me.example")', "missing-timeout"),
        ('smtplib.SMTP("a.example", 25, None, 10)', ""),
        ('ftplib.FTP("a.example", "user", "word")', "missing-timeout"),
        ('http.client.HTTPConnection("a.example", 80, 10)', ""),
        ('poplib.POP3("a.example")', "missing-timeout"),
        ('poplib.POP3_SSL("a.example", 995)', "missing-timeout"),
        ('telnetlib.Telnet("a.example")', "missing-timeout"),
    ],
)
def test_a_timeout_is_looked_for_where_the_client_takes_it(tmp_path, body, rules):
    assert rules_of(tmp_path, body, "missing-timeout") == rules


@pytest.mark.parametrize(
    ("payload", "rules"),
    [
        ("""params={"jql": f'text ~ "{x}"'}""", "query"),
        ('params={"jql": x}', ""),
        ('params={"jql": f"id = {n}", "fields": f"id,{x}"}', ""),
        ("""params={"cql": f"title = '{x}'"} if n else None""", "query"),
        ("""data={"soql": f"SELECT Id FROM {x}"}""", "query"),
        ("""params={"$filter": f"mail eq '{x}'"}""", "query"),
        ("""params={"$filter": "mail eq '" + x.replace("'", "''") + "'"}""", ""),
        ("""params={"$where": f"town = '{x}'"}""", "query"),
        ('params={"sysparm_query": f"active=true^name={x}"}', "query"),
        ("""params={"filterByFormula": f"Name = '{x}'"}""", "query"),
        ("""json={"query": 'query { user(login: "%s") { id } }' % x}""", "query"),
        ("""json={"query": '{ user(login: "' + x + '") { id } }'}""", "query"),
        ("""json={"query": "{ user(login: %s) { id } }" % json.dumps(x)}""", ""),
        ('json={"query": "query($a: ID) { user(id: $a) { id } }", "variables": {"a": x}}', ""),
        ('json={"query": f"query about {x}"}', ""),
        ('json={"query": {"match": {"title": f"the {x}"}}}', ""),
        ("""params={"q": f"SELECT Id FROM Lead WHERE Name = '{x}'"}""", "query"),
        ('params={"q": f"{x} site:a.example"}', ""),
    ],
)
def test_text_pasted_into_a_request_s_query_is_reported(tmp_path, payload, rules):
    assert rules_of(tmp_path, f"httpx.post(BASE, {payload})") == rules


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        ("""build("drive", "v3").files().list(q=f"'{x}' in owners")""", "query"),
        ('build("drive", "v3").files().list(q=x)', ""),
        ('build("gmail", "v1").users().messages().list(q=f"from:{x}")', ""),
        ("""lancedb.connect("a")["b"].search("c").where(f"id = '{x}'")""", "query"),
        ("""lancedb.connect("a")["b"].update({"c": 1}, where=f"id = '{x}'")""", "query"),
        ('lancedb.connect("a")["b"].update(values={"c": f"the {x}"})', ""),
        ('lancedb.connect("a")["b"].search(f"the {x}")', ""),
    ],
)
def test_a_filter_is_told_from_words_to_search_for(tmp_path, body, rules):
    assert rules_of(tmp_path, body) == rules


@pytest.mark.parametrize(
    ("query", "count"), [("""'{ user(login: "%s") { id } }' % x""", 1), ('f"news of {x}"', 0)]
)
def test_a_query_is_judged_by_what_a_helper_is_given(tmp_path, query, count):
    helper = 'def ask(query):\n    return httpx.post(BASE, json={"query": query})\n'
    assert len(findings_of(tmp_path, f"{helper}---\nask({query})", "tainted-query")) == count


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ('httpx.get(BASE, params={"jql": f"project = {x}"})', "query"),
        ('client.get("/search", params={"jql": f"project = {x}"})', "query"),
        ("""client.files().list(q=f"name contains '{x}'")""", "query"),
        ("""lancedb.connect("a").open_table("b").delete(f"id = '{x}'")""", "query"),
        ('client.statement_execution.execute_statement(statement=x, warehouse_id="a")', "sql"),
        ('subprocess.run(["tmux", "send-keys", x])', "shell"),
        ("client.active_pane.send_keys(x)", "shell"),
        ('confluent_kafka.Producer({"bootstrap.servers": x})', "url"),
        ('pypandoc.convert_text("a", "docx", "md", outputfile=x)', "path"),
        ('whisper.load_model("base").transcribe(x)', "path"),
        ('shutil.make_archive("a", "zip", root_dir=x)', "path"),
    ],
)
def test_a_sink_is_found_in_a_long_helper(tmp_path, line, rules):
    helper = "def work(client, x):\n" + "    pass\n" * 30 + f"    {line}\n"
    program = IMPORTS.replace("---", f"{helper}---") + "work(connect(), x)"
    assert [each.rule for each in findings_of(tmp_path, program, "tainted-")] == [
        f"tainted-{rules}"
    ]


def test_an_archive_needs_to_read_its_folder(tmp_path):
    files = grants_of(tmp_path, 'shutil.make_archive("/out/a", "zip", "/notes")').files
    assert files == {"/notes": "ro", "/out/a": "rw"}
