"""The hotel endpoints, which extend the generic ones of `recommender.api`."""
