"""Tools for questions about sales."""
