"""The gate: every check that stands between a pack's source and its image."""
