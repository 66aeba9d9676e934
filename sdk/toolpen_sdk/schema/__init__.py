"""JSON Schema: reading schemas from anywhere, and checking values against them."""
