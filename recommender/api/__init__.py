"""The generic REST endpoints, and base classes for a host's own."""
