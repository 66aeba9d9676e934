"""A project's files, modules, scopes and names. Nothing here runs the code that it reads."""
