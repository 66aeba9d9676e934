import os

import pytest


@pytest.fixture
def use(monkeypatch, tmp_path):
    """Return a way to point toolpen at a service, with none of the user's settings."""
    for name in [name for name in os.environ if name.startswith(("DOCKER_", "E2B_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))

    def use(environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))

    return use
