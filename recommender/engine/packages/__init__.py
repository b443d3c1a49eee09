"""Packages: one item for each slot, under a limit on their summed cost."""
