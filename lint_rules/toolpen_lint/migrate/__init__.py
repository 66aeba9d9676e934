"""Porting smolagents code to toolpen."""
