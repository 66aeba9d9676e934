"""Pulling, pushing and signing images in an OCI registry."""
