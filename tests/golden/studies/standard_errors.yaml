title: Standard errors
n: 12
cells:
  - {population: exponential, estimand: [mean, variance, median]}
  - {population: {name: bivariate_normal, rho: 0.5}, estimand: correlation}
  - {population: {name: groups, of: [normal, exponential]}, estimand: mean_difference}
  - {population: regression, estimand: coefficient}
  - {population: {name: clustered, size: 3, icc: 0.4}, estimand: coefficient}
standard_errors:
  - formula
  - jackknife
  - {name: bootstrap, scheme: [iid, bayesian, wild, cluster]}
  - robust
replications: 20
resamples: 99
seed: 1
