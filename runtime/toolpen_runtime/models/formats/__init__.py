"""Requests and replies as the providers write them in JSON."""
