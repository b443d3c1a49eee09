"""Visitors: their lifecycle, tokens and rate limits."""
