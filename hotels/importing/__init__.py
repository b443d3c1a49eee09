"""Hotel, rate and rating imports, built on the table reader in `recommender.tables`."""
