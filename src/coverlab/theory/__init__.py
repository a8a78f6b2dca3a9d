"""True values and exact distributions, which are known without simulating the study."""
