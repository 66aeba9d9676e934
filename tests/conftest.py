import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.command import REPOSITORY

# One cache for the whole run, so that the Python layer is built once, and never the user's own.
os.environ.setdefault("TOOLPEN_CACHE_DIR", str(REPOSITORY / ".cache" / "tests"))
# A run fills more than the usual limit, and what is pruned would be built again.
os.environ.setdefault("TOOLPEN_CACHE_SIZE", "5g")
# LiteLLM otherwise downloads its price list when imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

LONGEST_FILES = ("test_docs.py", "test_end_to_end.py", "test_sales_example.py")


def pytest_configure(config):
    if "TOOLPEN_TESTS_SCRATCH" not in os.environ:
        scratch = tempfile.TemporaryDirectory(prefix="toolpen-tests-")
        os.environ["TOOLPEN_TESTS_SCRATCH"] = scratch.name
        config.add_cleanup(scratch.cleanup)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start long files first, so that the workers finish together. Each takes whole files."""
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name not in LONGEST_FILES, item.path not in slow_files))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking, again and again, all that the test files import."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
