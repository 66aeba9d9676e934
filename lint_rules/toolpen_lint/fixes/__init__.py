"""Changing code so that a finding goes away. libcst is imported only when a fix is applied."""
