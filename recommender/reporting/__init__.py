"""Reports for staff and operators: daily totals, pipeline health and score attribution."""
