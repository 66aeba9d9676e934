"""Settings, findings, the cache and the file walk: all that a cached run needs."""
