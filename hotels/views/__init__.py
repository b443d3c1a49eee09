"""The site's HTML views."""
