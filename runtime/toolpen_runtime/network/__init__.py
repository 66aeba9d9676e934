"""The host's side of a tool cell's network: what may be reached, and carrying the bytes."""
