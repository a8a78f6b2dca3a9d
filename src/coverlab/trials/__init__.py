"""A batch of replications, and the quantities derived from it, each computed lazily and once."""
