"""The offices, read from the pack's data file."""

import tomllib
from dataclasses import dataclass
from datetime import time
from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Office:
    zone: ZoneInfo
    opens: time
    closes: time


@cache
def all_offices() -> dict[str, Office]:
    listed = tomllib.loads(
        resources.files("meetings").joinpath("offices.toml").read_text(encoding="utf-8")
    )
    return {
        name: Office(ZoneInfo(row["zone"]), row["opens"], row["closes"])
        for name, row in listed.items()
    }


def find_office(name: str) -> Office:
    if name not in all_offices():
        raise ValueError(
            f"There is no office in {name}. The offices are {', '.join(all_offices())}."
        )
    return all_offices()[name]
