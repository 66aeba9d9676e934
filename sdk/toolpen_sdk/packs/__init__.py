"""A pack's settings and modules, and the way from them to its tools."""
