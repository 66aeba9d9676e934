"""Taint analysis by abstract interpretation: what a tool reaches, and where its arguments go."""
