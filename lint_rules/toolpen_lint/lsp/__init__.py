"""The language server: the linter, on the text in an editor."""
