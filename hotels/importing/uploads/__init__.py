"""Imports from the admin: the form, the background jobs and the pages."""
