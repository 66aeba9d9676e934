import json
from html.parser import HTMLParser

import pytest

from tests.support.needs import need_module
from tests.support.packs import write_pack
from tests.support.providers import Provider, Status, finish_at_once
from tests.testing.inner import ADD
from toolpen.cli import main
from toolpen_runtime.compare.runner import attempt

need_module("openai")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*sandbox")]

HOSTILE = "<script>alert(1)</script><img src=x>[/red]"
TASKS = f"""
model = "openai/m"
max-steps = 2

[[task]]
name = "easy"
group = "single"
prompt = "Say done."
answer = "done"

[[task]]
name = "{HOSTILE}"
group = "{HOSTILE}"
prompt = "Ramble. \\u202e{HOSTILE}"
answer = 1
"""


def serve(body):
    return HOSTILE if "Ramble" in body["messages"][1]["content"] else finish_at_once(body)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tasks.toml").write_text(TASKS)
    return lambda server, *more: main(
        ["compare", "tasks.toml", "--api-base", f"{server.url}/v1", "--executor", "local", *more]
    )


def test_every_agent_gets_every_task_and_the_sums_are_reported(compare, capsys):
    with Provider(serve) as server:
        assert compare(server, "--format", "json") == 0

    report = json.loads(capsys.readouterr().out)
    overall = [row for row in report["summary"] if row["group"] == "all"]
    assert [row["agent"] for row in overall] == ["code", "structured", "tool-calling"]
    for row in overall:
        assert [
            row[key] for key in ("tasks", "solved", "steps", "parse_errors", "input_tokens")
        ] == [2, 1, 3, 2, 33]
    assert [run["state"] for run in report["runs"][:2]] == ["success", "max_steps_error"]


def test_the_page_needs_nothing_else_and_both_reports_keep_text_as_text(compare, tmp_path, capsys):
    with Provider(serve) as server:
        compare(server, "--html", "page.html", "--agent", "tool-calling")

    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert not {tag for tag, _ in tags} & {"script", "img", "link"}
    places = {f"#{attributes['id']}" for _, attributes in tags if "id" in attributes}
    assert {attributes["href"] for tag, attributes in tags if tag == "a"} == places
    assert ("span", {"class": "yellow"}) in tags  # The answer's string, highlighted.
    assert "\u202e" not in "".join(texts)
    assert [tag for tag, _ in tags].count("details") == 2
    assert HOSTILE in texts
    assert HOSTILE in capsys.readouterr().out


def test_a_resumed_comparison_runs_only_what_failed_or_changed(compare, tmp_path, capsys):
    keep = ("--agent", "tool-calling", "--output", "results.json", "--resume")
    with Provider([finish_at_once, Status(400)]) as server:
        compare(server, *keep)
    assert "1 of 2 runs failed at the model's provider" in capsys.readouterr().err
    with Provider(serve) as server:
        compare(server, *keep)
        assert ["Ramble" in str(body) for body in server.requests] == [True, True]

        (tmp_path / "tasks.toml").write_text(TASKS.replace("Say done.", "Now say done."))
        compare(server, *keep)
        assert len(server.requests) == 3

        (tmp_path / "tasks.toml").write_text(
            TASKS.replace("Say done.", "Now say done.").replace('"done"', '"gone"')
        )
        compare(server, *keep)
        assert len(server.requests) == 3

        assert compare(server, *keep, "--max-steps", "3") == 2
    assert "was made with max_steps 2, not 3" in capsys.readouterr().err
    assert [
        run["solved"] for run in json.loads((tmp_path / "results.json").read_text())["runs"]
    ] == [False, False]


def test_a_comparison_is_resumed_only_with_the_same_tools_and_imports(compare, tmp_path, capsys):
    keep = ("--agent", "tool-calling", "--output", "results.json", "--resume")
    write_pack(tmp_path / "pack", {"tools.py": ADD})
    with Provider(serve) as server:
        assert [compare(server, *keep, "--pack", "pack") for _ in range(2)] == [0, 0]
        results, asked = (tmp_path / "results.json").read_text(), len(server.requests)

        assert compare(server, *keep, "--pack", "pack", "--allow-import", "os") == 2
        assert "was made with imports [], not ['os']" in capsys.readouterr().err
        assert compare(server, *keep) == 2
        write_pack(tmp_path / "pack", {"tools.py": ADD.replace(" + ", " - ")})
        assert compare(server, *keep, "--pack", "pack") == 2
        assert capsys.readouterr().err.count("The tool `add`, or its pack, is not as it was") == 2
        assert ((tmp_path / "results.json").read_text(), len(server.requests)) == (results, asked)


@pytest.mark.parametrize(
    "content", ['{"format": 1, "settings": {', "[]", '{"format": 1, "settings": {}, "runs": [{}]}']
)
def test_results_that_cannot_be_resumed_are_left_as_they_are(compare, tmp_path, capsys, content):
    (tmp_path / "results.json").write_text(content)
    with Provider([]) as server:
        assert compare(server, "--output", "results.json", "--resume") == 2

    assert "does not hold the results" in capsys.readouterr().err
    assert (tmp_path / "results.json").read_text() == content


def test_an_interrupted_comparison_reports_what_it_has(compare, capsys, monkeypatch):
    def attempt_until_ctrl_c(name, make_agent, task):
        if task.name != "easy":
            raise KeyboardInterrupt
        return attempt(name, make_agent, task)

    monkeypatch.setattr("toolpen_runtime.compare.runner.attempt", attempt_until_ctrl_c)
    with Provider(serve) as server:
        assert compare(server, "--agent", "tool-calling") == 130

    assert "1/1" in capsys.readouterr().out


def test_a_model_that_cannot_be_used_stops_the_comparison_at_once(compare, capsys):
    with Provider(lambda body: Status(401)) as server:
        assert compare(server, "--agent", "tool-calling") == 2

    assert len(server.requests) == 1
    assert "Check the key" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--html", "tasks.toml"], "would overwrite"),
        (["--resume"], "needs --output"),
        (["--html", "."], "is a folder"),
    ],
)
def test_a_bad_destination_is_refused_before_any_request(compare, flags, message, capsys):
    with Provider([]) as server:
        assert compare(server, *flags) == 2

    assert message in capsys.readouterr().err
    assert server.requests == []
