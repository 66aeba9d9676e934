"""Agents: one loop, and a module for each way that a model can act."""
