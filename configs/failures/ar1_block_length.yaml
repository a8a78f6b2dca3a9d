# Short blocks break the dependence. Long blocks are few, so the interval is noisy and too short.
title: Block length for an autocorrelated series
population: {name: ar1, phi: 0.5}
n: [50, 400]
estimand: mean
methods:
  - {name: percentile, scheme: {name: circular_block, length: [2, 5, 10, 25]}}
replications: 5000
