"""The endpoints of packages and saved trips."""
