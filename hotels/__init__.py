"""The hotel site: its catalogue, pages, API and importer."""
