import os
import tempfile

from hypothesis import HealthCheck, settings

from tests.support.command import REPOSITORY

# One cache for the whole run, so that the Python layer is built once, and never the user's own.
os.environ.setdefault("TOOLPEN_CACHE_DIR", str(REPOSITORY / ".cache" / "tests"))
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


def pytest_configure(config):
    if "TOOLPEN_TESTS_SCRATCH" not in os.environ:
        scratch = tempfile.TemporaryDirectory(prefix="toolpen-tests-")
        os.environ["TOOLPEN_TESTS_SCRATCH"] = scratch.name
        config.add_cleanup(scratch.cleanup)
