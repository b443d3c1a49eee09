"""Accounts, consent and shortlists."""
