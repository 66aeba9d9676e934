import os
import time

from toolpen_runtime.image.store import cache


def test_another_builds_draft_is_left_alone_although_its_time_was_set_back(empty_cache):
    with cache.draft() as finishing:
        finishing.mkdir()
        os.utime(finishing, (0, 0))
        with cache.draft():
            assert finishing.is_dir()


def test_the_draft_of_a_killed_build_is_removed_a_day_later(empty_cache, monkeypatch):
    abandoned = cache.cache_section("drafts") / "abandoned"
    abandoned.mkdir()
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    cache.remember("any", 1, dict)
    assert not abandoned.exists()
