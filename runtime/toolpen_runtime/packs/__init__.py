"""Loading a pack, and running its tools in cells."""
