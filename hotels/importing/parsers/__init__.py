"""Parsers from cells to the values of hotel fields."""
