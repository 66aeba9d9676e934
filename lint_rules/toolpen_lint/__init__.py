"""The linter. It reads source and never imports or runs it."""
