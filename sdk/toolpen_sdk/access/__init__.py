"""What a tool may reach: grants, their rules, and the powers that they add up to."""
