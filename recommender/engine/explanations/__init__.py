"""Explanations of posteriors and recommendations."""
