"""Database back ends. Each adds `check_writable`, which `/healthz` calls."""
