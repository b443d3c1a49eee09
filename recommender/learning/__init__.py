"""Posterior updates and population fits."""
