"""Agents, models, the broker, cells and images. Nothing is re-exported, so that imports stay cheap."""
