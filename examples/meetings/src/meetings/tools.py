"""Models get time zones wrong, above all in the weeks when only some clocks have changed."""

from datetime import UTC, date, datetime
from typing import TypedDict

from pydantic import AwareDatetime

from meetings.offices import all_offices, find_office
from toolpen import tool


class Hours(TypedDict):
    opens: datetime
    closes: datetime


@tool(imports=["importlib"], read_only=True)
def list_offices() -> list[str]:
    """List the cities that have an office."""
    return sorted(all_offices())


@tool(imports=["importlib"], read_only=True)
def working_hours(office: str, day: date) -> Hours:
    """Give the working hours of an office on one day, in UTC.

    Args:
        office: The office's city.
        day: The day, by the office's own calendar.
    """
    found = find_office(office)
    opens, closes = (
        datetime.combine(day, at, found.zone).astimezone(UTC) for at in (found.opens, found.closes)
    )
    return {"opens": opens, "closes": closes}


@tool(imports=["importlib"], read_only=True)
def local_time(office: str, moment: AwareDatetime) -> str:
    """Give what an office's clock shows at a moment, such as "Fri 14:30".

    Args:
        office: The office's city.
        moment: The moment, with its time zone.
    """
    return moment.astimezone(find_office(office).zone).strftime("%a %H:%M")
