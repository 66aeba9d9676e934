"""The ways in which a function or a class becomes a tool. `tools.finder` brings them together."""
