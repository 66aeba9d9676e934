"""Finding tools in a module, and what a rule may know about one."""
