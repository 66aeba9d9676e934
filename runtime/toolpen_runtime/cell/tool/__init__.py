"""The worker of a tool cell."""
