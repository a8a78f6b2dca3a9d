"""Finding the value of a factor at which a measure reaches a target."""
