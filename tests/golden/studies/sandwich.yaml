title: Sandwich standard errors
estimand: coefficient
cells:
  - {population: {name: regression, growth: 1}, n: 15}
  - {population: {name: clustered, size: {name: poisson, mu: 4}, icc: 0.4, x_icc: 0.4}, n: 8}
methods:
  - {name: robust_t, errors: [classical, hc0, hc1, hc2, hc3, hc4, cr0, cr1, cr1s, cr2, cr3, jackknife]}
  - {name: robust_t, df: [normal, residual, clusters]}
  - {name: wild_restricted, weights: [rademacher, webb]}
tests: {name: wild_restricted, value: [0, 1]}
replications: 20
resamples: 99
seed: 1
