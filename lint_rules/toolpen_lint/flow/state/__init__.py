"""The state of a function under analysis: its frame, variables and guards."""
