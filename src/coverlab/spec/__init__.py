"""Reading a study file, and turning it into a plan."""
