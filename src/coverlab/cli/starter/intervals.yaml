# yaml-language-server: $$schema=$schema
# `coverlab check` validates this file, `coverlab run` runs it, and `coverlab list` shows the
# available populations, estimands and methods.
title: $title
plugins: [$plugin]  # Python files with your own code; paths are relative to this file

# The study simulates every combination of population, sample size and estimand.
population:
  - exponential
  - {name: contaminated, share: 0.1}  # from the plugin; share: [0.05, 0.1] simulates both values
n: [20, 50]
estimand: mean  # or the plugin's iqr, or both: [mean, iqr]

# All methods are applied to the same samples and resamples.
methods:
  - percentile
  - bca
  - bootstrap_t
  - {name: stretched, factor: 1.1, label: stretched}  # from the plugin

level: 0.95         # give a list to score several confidence levels
replications: 2000  # increase this for a paper; a new run computes only the added replications
resamples: 1999
seed: 0
