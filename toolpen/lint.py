"""What a lint rule of your own is written with."""

from toolpen_lint.rules.rule import Bad, Good, Rule

__all__ = ["Bad", "Good", "Rule"]
