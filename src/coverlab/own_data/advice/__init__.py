"""Choosing an interval for a user's data, by simulation on a panel of similar populations."""
