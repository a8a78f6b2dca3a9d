title: Regression
population: {name: regression, coefficients: [0, 1, 0.5], x: {name: uniform, low: -2, high: 2}}
n: 24
cells:
  - estimand:
      - {name: curve_value, at: 1, degree: 2}
      - {name: curve_value, at: 1, fit: loess}
      - {name: curve_value, at: 1, fit: kernel, bandwidth: 0.7}
      - {name: curve_contrast, at: [-1, 0, 1], weights: [1, -2, 1], degree: 2}
  - population: {name: regression, coefficients: [1, 2, -1], predictors: [normal, exponential], growth: 1}
    estimand: {name: coefficient, term: 2}
methods:
  - {name: percentile, scheme: [residual, bayesian]}
  - {name: bca, scheme: [iid, {name: wild, weights: mammen}]}
  - abc
  - {name: bootstrap_t, scheme: [iid, residual, wild]}
  - robust_t
  - wild_restricted
  - exact
level: 0.9
replications: 20
resamples: 99
seed: 1
