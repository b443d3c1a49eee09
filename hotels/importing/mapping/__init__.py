"""Mapping of columns to fields, format inference and conversion."""
