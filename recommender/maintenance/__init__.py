"""Retention, rebuilding and simulated traffic."""
