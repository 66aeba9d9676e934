import runpy

from tests.support.files import write_files
from toolpen_lint.engine.inventory import find_tools
from toolpen_lint.tools.preview import preview

SOURCE = '''
    import datetime, enum
    from typing import Annotated, Any, Literal
    from pydantic import BaseModel, Field
    from toolpen import tool

    class Phase(enum.Enum):
        EBB = "ebb"
        FLOOD = "flood"

    class Boat(BaseModel):
        """A boat."""
        length: int = Field(description="In metres.")
        crew: list[str] = []

    @tool
    def tide(
        harbour: Annotated[str, Field(min_length=2, description="Its name.")],
        days: Annotated[int, Field(gt=0, le=9), "How many."] = 3,
        unit: Annotated[Literal["m", "ft"], "Of heights."] = "m",
        phase: Phase = Phase.EBB,
        boat: Boat | None = None,
        fees: dict[str, int] = {},
        day: datetime.date | None = None,
        place: tuple[int, str] = (1, "a"),
        berths: set[int] | None = None,
        extra: Any = 1,
    ) -> str:
        """Return the tide.

        Args:
            phase: Which.
            boat: The boat.
            fees: By kind.
            day: When.
            place: Where.
            berths: Which berths.
            extra: Anything.

        Returns:
            The time.
        """
    '''


def test_the_preview_is_what_the_sdk_gives_a_model(tmp_path):
    path = write_files(tmp_path, {"tools.py": SOURCE}) / "tools.py"
    spec = runpy.run_path(str(path))["tide"].spec

    (found,) = find_tools([path])

    expected = {"name": "tide", "description": spec.description, "input_schema": spec.input_schema}
    assert preview(found) == expected
