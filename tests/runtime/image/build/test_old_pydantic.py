import sys

import pytest

from tests.support.needs import need_executor
from tests.support.packs import pack_folder
from toolpen import ToolArgumentError, load_pack

TOOL = '''
import datetime

import pydantic

from toolpen import tool


class Stay(pydantic.BaseModel):
    start: datetime.date
    notes: dict[str, str] = {}


@tool
def postpone(stay: Stay, days: int = 1) -> Stay:
    """Move a stay.

    Args:
        stay: The stay.
        days: By how many days.
    """
    return Stay(start=stay.start + datetime.timedelta(days), notes={"by": pydantic.VERSION})
'''


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="that pydantic has no wheel for it")
def test_a_pack_may_pin_the_oldest_pydantic_that_the_lock_allows():
    """This takes pydantic's wheels from the real index."""
    need_executor("sandbox")
    folder = pack_folder({"tools.py": TOOL}, dependencies=["pydantic==2.7.4"])
    with load_pack(folder, executor_type="sandbox") as pack:
        moved = pack["postpone"](stay={"start": "2031-01-31"})
        assert (str(moved["start"]), moved["notes"]) == ("2031-02-01", {"by": "2.7.4"})
        with pytest.raises(ToolArgumentError):
            pack["postpone"](stay={"start": "soon"})
