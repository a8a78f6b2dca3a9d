"""Finding where a measure reaches a target along a factor."""
