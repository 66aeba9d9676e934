from datetime import date

import pytest
from meetings.tools import list_offices, working_hours

from toolpen import ToolArgumentError


def test_every_listed_office_has_hours():
    for office in list_offices():
        hours = working_hours(office, date(2031, 1, 6))
        assert hours["opens"] < hours["closes"]


def test_hours_follow_the_clock_change():
    before, after = (working_hours("New York", date(2031, 3, day))["opens"] for day in (7, 10))
    assert (before.hour, after.hour) == (14, 13)


def test_a_moment_needs_its_time_zone(toolpen_call):
    assert toolpen_call("local_time", office="Tokyo", moment="2031-03-14T23:00:00Z") == "Sat 08:00"
    with pytest.raises(ToolArgumentError):
        toolpen_call("local_time", office="Tokyo", moment="2031-03-14T23:00:00")
