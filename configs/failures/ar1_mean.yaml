# Resampling single values loses the dependence, and a larger sample does not help.
# Remedies: resample blocks, best with a studentised rule.
title: Mean of an autocorrelated series
population: {name: ar1, phi: 0.5}
n: [50, 150, 400, 1600]
estimand: mean
methods:
  - student_t
  - percentile
  - {name: percentile, scheme: [moving_block, circular_block, stationary]}
  - {name: bootstrap_t, scheme: circular_block}
standard_errors:
  - bootstrap
  - {name: bootstrap, scheme: [moving_block, circular_block, stationary]}
resamples: 999
replications: 4000
