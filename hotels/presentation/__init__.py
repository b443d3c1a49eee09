"""Localised text, shared by the pages and the API."""
