"""The flow rule: a model that has read a stranger's text may be following it."""
