"""Text normalisation for search and matching. The table reader shares the implementation."""

from recommender.tables.text import normalise_text

__all__ = ["normalise_text"]
