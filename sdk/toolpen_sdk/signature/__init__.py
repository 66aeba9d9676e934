"""From what an author wrote to a tool's schemas, and checks of its arguments and results."""
