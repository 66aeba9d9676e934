"""What the linter knows of a project: its files, modules, scopes and names. Nothing here runs the code it reads."""
