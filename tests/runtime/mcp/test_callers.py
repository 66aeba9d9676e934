import time

import pytest

from toolpen import ToolError, load_pack
from toolpen_runtime.mcp.callers import Callers

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*sandbox")]


def test_callers_are_capped_and_only_idle_ones_are_closed(image):
    def note(caller):
        return caller.broker.call("note", {"text": "x"})

    pack = load_pack(image, ["note"], "local")
    with Callers(pack, max_callers=1, idle_seconds=0.2) as callers:
        with callers.calling("ada") as ada:
            note(ada)
            time.sleep(0.4)
            assert note(ada) == ["x", "x"]
            with pytest.raises(ToolError, match="--max-callers"), callers.calling("ben"):
                pass
        time.sleep(0.6)
        with callers.calling("ben") as ben:
            assert note(ben) == ["x"]
        with pytest.raises(ToolError, match="closed"):
            note(ada)
