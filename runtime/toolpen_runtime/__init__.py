"""Agents, models, the broker, cells and images. Nothing is re-exported, for cheap imports."""
