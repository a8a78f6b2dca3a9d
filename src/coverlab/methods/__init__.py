"""Rules that compute intervals from trials: one file per family, one pure function per rule."""
