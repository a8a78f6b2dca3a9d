"""Estimates of a standard error, compared with the true standard error."""
