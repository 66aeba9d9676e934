"""The base of an image: a Python and the system libraries that it needs."""
