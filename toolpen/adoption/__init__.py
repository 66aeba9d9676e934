"""Making a pack of tools that already exist, in a project or a published server."""
