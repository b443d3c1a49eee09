"""Search parameters, facet counts and destinations, shared by the pages and the API."""
