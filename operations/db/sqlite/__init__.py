"""The SQLite backend: a fair write lock."""
