"""`make demo`: lint, test and pack examples/meetings, then let both kinds of agent use it."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

from toolpen import CodeAgent, ExecutorError, ToolCallingAgent, load_pack, open_executor
from toolpen.testing import ScriptedModel

HERE = Path(__file__).parent
PACK = HERE / "meetings"
IMAGE = PACK / "dist" / "meetings.oci.tar"
OFFICES = ["Berlin", "Lisbon", "New York"]
TASK = (
    "What is the earliest time on 2031-03-14 at which Berlin, Lisbon and New York are all at work?"
)

CODE_REPLIES = [
    f"""Thought: the last office to open decides.
```python
offices = {OFFICES}
start = max(working_hours(office, "2031-03-14")["opens"] for office in offices)
print(start)
```""",
    """```python
final_answer(", ".join(f"{local_time(office, start)} in {office}" for office in offices))
```""",
]


def ask_for_hours(request):
    return [
        {"name": "working_hours", "arguments": {"office": office, "day": "2031-03-14"}}
        for office in OFFICES
    ]


def ask_for_clocks(request):
    start = max(re.search(r'"opens": ?"(.*?)"', result)[1] for result in last_results(request))
    return [
        {"name": "local_time", "arguments": {"office": office, "moment": start}}
        for office in OFFICES
    ]


def give_answer(request):
    clocks = (
        f"{clock} in {office}" for clock, office in zip(last_results(request), OFFICES, strict=True)
    )
    return {"name": "final_answer", "arguments": {"answer": ", ".join(clocks)}}


def last_results(request):
    return [
        message["content"].partition("\n")[0] for message in request["messages"][-len(OFFICES) :]
    ]


def announce(text):
    print(f"\n== {text}", flush=True)


def run(*command):
    announce(" ".join(command))
    if code := subprocess.run([sys.executable, "-m", *command], cwd=PACK).returncode:
        sys.exit(code)


def best_executor():
    try:
        with open_executor("auto") as executor:
            executor.run("0")
            return executor.executor_name
    except ExecutorError:
        print("No sandbox starts here, so the demo names `local` itself: a plain subprocess.")
        print(
            "For a sandbox, install bubblewrap (`apt install bubblewrap`) or Docker, "
            "and run `toolpen doctor`."
        )
        warnings.filterwarnings("ignore", ".*no sandbox")  # It has just been said.
        return "local"


def main():
    run("toolpen", "lint", "--strict")
    run("pytest", "-q")
    if sys.platform == "linux":
        run("toolpen", "build", "--output", str(IMAGE.relative_to(PACK)))
    else:
        announce(
            "Off Linux an image needs a base from a registry, "
            "so the agents will load the source folder."
        )

    announce("Looking for a sandbox")
    executor = best_executor() if sys.platform == "linux" else "local"
    print(f"Executor: {executor}")
    print(
        "The model's replies are scripted, so no key is needed. "
        "The tools, the sandboxes and the results are real."
    )
    with load_pack(IMAGE if sys.platform == "linux" else PACK, executor_type=executor) as pack:
        announce("CodeAgent")
        with CodeAgent(
            pack.tools, ScriptedModel(CODE_REPLIES), executor_type=executor, verbosity_level=1
        ) as agent:
            print(f"CodeAgent's answer: {agent.run(TASK)}", flush=True)

        announce("ToolCallingAgent")
        model = ScriptedModel([ask_for_hours, ask_for_clocks, give_answer])
        print(
            "ToolCallingAgent's answer:",
            ToolCallingAgent(pack.tools, model, verbosity_level=1).run(TASK),
        )


if __name__ == "__main__":
    main()
