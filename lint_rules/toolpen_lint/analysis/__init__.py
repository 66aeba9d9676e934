"""What rules ask about a tool: its imports, the grants it needs, the sinks it reaches."""
