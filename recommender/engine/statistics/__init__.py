"""Convergence diagnostics and confidence sequences."""
