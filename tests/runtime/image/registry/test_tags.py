import pytest

from toolpen_runtime.image.registry.tags import is_tag_of, names_version


@pytest.mark.parametrize(
    ("tag", "version"),
    [
        ("1.2.0", "1.2.0"),
        ("v1.2", "1.2.0"),
        ("1.2.0-arm64", "1.2.0"),
        ("1.2.0-linux-arm64", "1.2.0"),
        ("1.0-rc1-arm64", "1.0rc1"),
        ("1.0_cpu-arm64", "1.0+cpu"),
        ("spring", "spring"),
    ],
)
def test_a_tag_may_spell_its_version_in_any_usual_way(tag, version):
    assert is_tag_of(tag, version)


@pytest.mark.parametrize(
    ("tag", "version"),
    [
        ("2.0", "1.0"),
        ("v2", "1.0"),
        ("2-arm64", "1.0"),
        ("1.2", "1.2.1"),
        ("1.20", "1.2"),
        ("2.0", "2.0rc1"),
        ("2.0-rc1", "2.0"),
        ("2.0", "spring"),
    ],
)
def test_the_tag_of_another_version_is_told_apart(tag, version):
    assert names_version(tag) and not is_tag_of(tag, version)


@pytest.mark.parametrize("tag", ["latest", "stable-arm64", "3f2a1bc", "1234567", "2026-01-31"])
def test_a_name_a_commit_or_a_date_is_no_version(tag):
    assert not names_version(tag)
