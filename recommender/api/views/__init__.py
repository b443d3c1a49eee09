"""Endpoints that work for any catalogue."""
