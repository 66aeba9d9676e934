"""`Module` is in `scopes`."""

from toolpen_lint.project.scopes import Module as Module
