"""The populations from which samples are drawn."""
