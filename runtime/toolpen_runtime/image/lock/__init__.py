"""Resolving a pack's dependencies, and the lock file that pins them."""
