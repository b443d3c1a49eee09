"""The strategy protocol, its registry and the simpler strategies."""
