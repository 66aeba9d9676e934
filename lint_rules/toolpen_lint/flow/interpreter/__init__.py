"""The abstract interpreter, which walks statements and follows calls."""
