import pytest

from toolpen import ToolpenError
from toolpen_runtime.compare.tasks import Task, read_tasks

GOOD = '[[task]]\nprompt = "Größe?"\nanswer = 1\n'


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (
            {"answer": 1250.5},
            [1250.5, "1250.50", "2 cost $1,250.50."],
            [1250, "1250.5 or 3", None, [1250.5]],
        ),
        ({"answer": 1}, [1.0, "1"], [True, "-1", "B1", 10**400]),
        ({"answer": 2**64}, [2**64, "18,446,744,073,709,551,616"], [2**64 + 1, "1e9999"]),
        ({"answer": -5}, ["\u22125", "-$5", -5.000000000001], [5, "3-5"]),
        ({"answer": 2.5, "tolerance": 0.1}, [2.6, 2.4], [2.61]),
        ({"answer": "Z\u00fcrich"}, ["zu\u0308rich"], ["Zurich"]),
        ({"answer": ["a", True]}, ["['a', True]"], ["a, True"]),
        ({"answer": 0.33, "tolerance": 0.01}, [1 / 3, ".33"], [0.35]),
        ({"answer": "New York"}, [" new  york. "], ["York", "not New York"]),
        ({"answer": False}, [False, "No."], [0, "yes", "unknown"]),
        ({"answer": [1, {"a": "b"}]}, [[1.0, {"a": "B"}], '[1, {"a": "b"}]'], [[1], [1, {}], "["]),
        ({"contains": ("milk", "tea")}, ["Tea and milk", ["milk", "tea"]], ["milk"]),
    ],
)
def test_an_answer_is_judged_by_its_meaning(expected, right, wrong):
    task = Task("t", "p", **expected)

    assert [given for given in [*right, *wrong] if task.accepts(given)] == right


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "tasks.toml").write_bytes(GOOD.replace("\n", "\r\n").encode(encoding))

    assert read_tasks(tmp_path / "tasks.toml").tasks == (Task("task 1", "Größe?", answer=1),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no task"),
        ("[[task]\n", "line 1"),
        (GOOD.replace("task", "tasks"), "Did you mean `task`"),
        (GOOD.replace("[[task]]", "[task]"), r"written as \[\[task\]\] tables"),
        (
            GOOD + GOOD.replace("prompt", "promt"),
            "task 2: `promt` is not a known key. Did you mean `prompt`",
        ),
        ('[[task]]\nprompt = "p"', "task 1 needs an `answer`"),
        ("[[task]]\nanswer = 1", "task 1 needs a `prompt`"),
        ('max-steps = "3"\n' + GOOD, "`max-steps` must be a whole number"),
        (GOOD.replace("1", "[nan]"), "task 1: .* nan or inf"),
        ("max-steps = 0\n" + GOOD, "`max-steps` must be 1 or more"),
        ((GOOD + 'name = "a"\n') * 2, "also named 'a'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, content, message):
    (tmp_path / "tasks.toml").write_text(content, encoding="utf-8")

    with pytest.raises(ToolpenError, match=message):
        read_tasks(tmp_path / "tasks.toml")
