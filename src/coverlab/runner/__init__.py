"""Computing the results that are missing from the store."""
