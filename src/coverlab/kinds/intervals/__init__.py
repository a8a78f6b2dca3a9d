"""Confidence intervals: how often they miss on each side, and how wide they are."""
