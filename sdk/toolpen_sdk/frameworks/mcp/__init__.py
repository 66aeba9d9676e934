"""MCP servers as tools: those of a pack's own modules, and published ones."""
