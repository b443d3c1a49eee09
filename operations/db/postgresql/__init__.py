"""The PostgreSQL backend: prepared statements and a client-side timeout."""
