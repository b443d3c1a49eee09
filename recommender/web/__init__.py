"""Integration with a host's pages: consent, ranked querysets and click tracking."""
