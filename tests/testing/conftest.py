import pytest

from tests.testing.inner import ONLY_TOOLPEN


@pytest.fixture
def run(pytester):
    """Run pytest in a process of its own, as the guard's audit hook cannot be removed."""
    return lambda *arguments: pytester.runpytest_subprocess(*ONLY_TOOLPEN, *arguments)
