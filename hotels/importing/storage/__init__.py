"""Matching of parsed rows to stored hotels, and database writes."""
