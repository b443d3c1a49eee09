"""Item indexes, filters and candidate sets."""
