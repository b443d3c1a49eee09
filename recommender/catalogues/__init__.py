"""Catalogue declarations: the base class, the registry and features from model fields."""
