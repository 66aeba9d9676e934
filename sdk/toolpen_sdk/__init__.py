"""Tools, their schemas and grants, and the pack formats.

Nothing is re-exported, so that imports stay cheap.
"""

__version__ = "0.1.0"
