"""Models of library functions: the sources, sinks and sanitizers, and how taint passes through."""
