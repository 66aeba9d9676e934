"""The host's side of a tool cell's network: which addresses pass, and carrying connections to them."""
