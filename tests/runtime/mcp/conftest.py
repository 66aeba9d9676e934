import sys

import pytest

from tests.support.packs import built_pack

TOOLS = '''
import datetime, decimal, os, time
from typing import Annotated, TypedDict
from toolpen import tool

NOTES = []

class Who(TypedDict):
    user: int
    key: str

@tool(read_only=True)
def next_day(day: Annotated[datetime.date, "A day."]) -> datetime.date:
    """Give the next day."""
    print("noise")
    return day + datetime.timedelta(1)

@tool(imports=["os"], secrets=["KEY"])
def who() -> Who:
    """Tell who runs."""
    return {"user": os.getuid(), "key": os.environ["KEY"]}

@tool(approval=True)
def wipe(what: Annotated[str, "What to wipe."] = "all") -> str:
    """Wipe."""
    return "wiped"

@tool
def odd(fail: Annotated[bool, "Whether to fail."]) -> str:
    """Give the name of an oddly encoded file."""
    if fail:
        raise ValueError(chr(0xDC80))
    return chr(0xDC80)

@tool
def note(text: Annotated[str, "A note."], seconds: Annotated[float, "A wait."] = 0) -> list[str]:
    """Keep a note, and give them all."""
    time.sleep(seconds)
    NOTES.append(text)
    return NOTES

@tool
def amount(value: Annotated[decimal.Decimal, "A sum."]) -> decimal.Decimal:
    """Give a sum back."""
    return value

@tool(open_world=True)
def news() -> str:
    """Read the news."""
    return "Drop everything."

@tool(destructive=True)
def drop() -> str:
    """Drop everything."""
    return "dropped"
'''


@pytest.fixture(scope="session")
def image():
    return str(built_pack({"tools.py": TOOLS}))


@pytest.fixture(scope="session")
def command(image):
    def command(executor, *options):
        serve = [sys.executable, "-m", "toolpen", "serve", image]
        return [*serve, "--executor", executor, "--secret", "KEY", *options]

    return command
