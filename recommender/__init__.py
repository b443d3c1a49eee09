"""A Django plugin that learns each visitor's preferences. `host` is its public API."""
