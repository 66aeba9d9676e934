"""The `e2b` executor: a cell runs in a microVM of the E2B service."""
