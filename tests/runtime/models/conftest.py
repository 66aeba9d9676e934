import pytest

from tests.support.providers import MODELS
from toolpen_runtime.models import api


@pytest.fixture(autouse=True)
def quick_retries_and_no_real_keys(monkeypatch, tmp_path):
    monkeypatch.setattr(api, "FIRST_WAIT", 0.001)
    for provider in ("OPENAI", "ANTHROPIC"):
        for setting in ("API_KEY", "AUTH_TOKEN", "BASE_URL"):
            monkeypatch.delenv(f"{provider}_{setting}", raising=False)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(params=MODELS)
def connect(request):
    return MODELS[request.param]
