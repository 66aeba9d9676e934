"""Running the rules over a project, and applying their fixes."""
