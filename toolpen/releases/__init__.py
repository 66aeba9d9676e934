"""Comparing two releases of a pack."""
