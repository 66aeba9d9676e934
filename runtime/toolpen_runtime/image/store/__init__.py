"""Images as they are kept: layers, archives and the cache."""
