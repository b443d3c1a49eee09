"""One backup format for SQLite and PostgreSQL, so a restore can also change the database.

An archive is a ZIP file with `manifest.json` and one JSON Lines file for each table. Each row is
a JSON array, in which a JSON column is stored as text.
"""
