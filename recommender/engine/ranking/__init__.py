"""Promotions, interleaving and similarity."""
