"""Writes and reads the event log: slates, events and ratings."""
