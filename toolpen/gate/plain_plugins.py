"""A pytest plugin that the gate loads first, so that the others are imported from their bytecode.

pytest rewrites the assertions in every module of a library that has a plugin, such as anyio or
LangSmith. The gate's files are read-only, so that would be done anew in every run, and can take
longer than the tests. A plugin can still ask for it with `register_assert_rewrite`.
"""

import pytest


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # No public name does this. Should pytest drop this one, the gate is only slower.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).clear()
