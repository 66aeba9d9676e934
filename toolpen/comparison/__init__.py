"""The reports of `toolpen compare`. The page needs Jinja2, which the runtime does without."""
