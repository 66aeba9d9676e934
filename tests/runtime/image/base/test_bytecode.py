import sys

from toolpen_runtime.image.base.bytecode import with_bytecode


def test_a_librarys_own_tests_are_shipped_but_not_compiled():
    sources = {"/lib/testing/tools.py": b"", "/lib/tests/test_it.py": b""}
    compiled = f"/lib/testing/__pycache__/tools.{sys.implementation.cache_tag}.pyc"
    assert set(with_bytecode(sources)) == {*sources, compiled}
