"""The worker of a code cell."""
