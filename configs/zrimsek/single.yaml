# The grid of Zrimšek and Štrumbelj (arXiv 2403.20182). studies/zrimsek.py compares the results.
title: Five bootstrap intervals on the grid of Zrimšek and Štrumbelj
n: [4, 8, 16, 32, 64, 128, 256]
cells:
  - population: [{name: beta, a: 10, b: 2}, exponential, laplace, lognormal, normal, uniform]
    estimand: [mean, median, sd, {name: quantile, p: [0.05, 0.95], definition: median_unbiased}]
  - {population: {name: bernoulli, p: [0.5, 0.9]}, estimand: mean}
  - population: {name: bivariate_normal, rho: 0.35355}
    estimand: correlation
    n: [8, 16, 32, 64, 128, 256]
methods: [percentile, basic, standard, bc, bca]
replications: 10_000
resamples: 999
