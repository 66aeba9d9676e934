"""Templates for packs and tools, and their renderer."""
