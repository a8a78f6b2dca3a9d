title: One column of rows, and paired differences
population: {name: bivariate_normal, rho: 0.5}
n: 14
estimand:
  - {name: mean, column: 2}
  - {name: variance, column: 1}
  - {name: median, column: 2}
  - paired_difference
methods:
  - {name: percentile, scheme: [iid, bayesian, parametric, smoothed, circular_block]}
  - bca
  - abc
  - bootstrap_t
  - student_t
  - beta_t
  - tuned
  - nyblom
  - robust_t
  - {name: exact, assume: normal}
level: 0.9
replications: 20
resamples: 99
seed: 1
