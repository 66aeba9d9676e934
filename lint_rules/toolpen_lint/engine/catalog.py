"""The rules of one run, and which of them are on for a file."""

from __future__ import annotations

import string
from collections.abc import Collection, Iterable, Mapping

from toolpen_lint.files.settings import Settings, SettingsError
from toolpen_lint.rules.rule import Rule
from toolpen_sdk.errors import suggestion

_NARROWEST = 100


class Catalog:
    """A selector is a rule's name, its code, the start of a code, or ALL."""

    def __init__(self, rules: Mapping[str, type[Rule]]) -> None:
        self.rules = rules
        self._exact = {word: name for name, rule in rules.items() for word in (name, rule.code)}
        self._groups: dict[str, set[str]] = {"ALL": set(rules)}
        for name, rule in rules.items():
            letters = len(rule.code.rstrip(string.digits))
            for length in range(letters, len(rule.code)):
                self._groups.setdefault(rule.code[:length], set()).add(name)

    def name_of(self, word: str) -> str | None:
        """Return the name of the one rule that has this name or code."""
        return self._exact.get(word)

    def suggest(self, word: str) -> str:
        known = ["ALL", *self._exact]
        return suggestion(word.upper() if word.upper() in known else word, known)

    def named(self, selector: str, where: str = "") -> set[str]:
        """Return the names of the rules that a selector stands for."""
        if selector in self._exact:  # So ACME1 does not stand for ACME12 too.
            return {self._exact[selector]}
        if selector in self._groups:
            return self._groups[selector]
        hint = self.suggest(selector) or (
            " `toolpen rule` lists them. A plug-in's rule needs the plug-in installed, or --plugin."
        )
        raise SettingsError(f"{where}there is no rule `{selector}`.{hint}")

    def check_settings(self, settings: Settings) -> None:
        for selector, where in settings.selectors():
            self.named(selector, where)

    def enabled(
        self, settings: Settings, path: str, select: Collection[str] | None, ignore: Collection[str]
    ) -> set[str]:
        """Return the rules that are on for a file. `select` replaces the settings' own choice."""
        if select is None:
            table = settings.table
            names = self._chosen(table.get("select", ["ALL"]), table.get("ignore", ()))
            names -= self._union(ignore)
        else:
            names = self._chosen(select, ignore)
        for files, selectors in settings.per_file_ignores:
            if files.matches(path):
                names -= self._union(selectors)
        return names

    def _union(self, selectors: Iterable[str]) -> set[str]:
        return {name for selector in selectors for name in self.named(selector)}

    def _chosen(self, select: Collection[str], ignore: Collection[str]) -> set[str]:
        """Apply the broadest selectors first, so that a narrower one wins; on a tie, `ignore`."""
        names: set[str] = set()
        steps = [(self._narrowness(word), word in ignore, word) for word in (*select, *ignore)]
        for _, is_ignored, selector in sorted(steps):
            if is_ignored:
                names -= self.named(selector)
            else:
                names |= self.named(selector)
        return names

    def _narrowness(self, selector: str) -> int:
        if selector == "ALL":
            return 0
        return _NARROWEST if selector in self._exact else len(selector)
