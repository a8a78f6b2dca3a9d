# A replicate of the median of 11 values is one of those values, so the distribution is coarse.
# Remedies: an interval from order statistics, and a smoothed bootstrap for the distribution.
title: Median of a small sample
population: t3
n: [11, 101]
estimand: median
methods:
  - percentile
  - basic
  - {name: percentile, scheme: smoothed}
  - nyblom
standard_errors:
  - bootstrap
  - {name: bootstrap, scheme: smoothed}
distributions: [iid, smoothed]
replications: 20_000
