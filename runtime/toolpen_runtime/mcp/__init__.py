"""The Model Context Protocol, both ways, by the official SDK."""
