"""Find a time that suits offices in several time zones."""
