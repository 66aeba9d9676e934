"""The `docker` executor: a cell is a hardened container, reached by attach."""
