"""Trips: hotels, activities and transport, recommended together under one budget."""
