title: Estimands of one variable
population: exponential
n: 15
estimand:
  - mean
  - exp_mean
  - variance
  - {name: sd, ddof: 1}
  - trimmed_mean
  - median
  - {name: quantile, p: 0.7, definition: hazen}
cells:
  - {}
  - {population: uniform, estimand: maximum}
methods:
  - standard
  - basic
  - percentile
  - bca
  - abc
  - bootstrap_t
  - {name: bootstrap_t, se: jackknife}
  - {name: bootstrap_t, se: nested, inner: 10}
  - student_t
  - hall_t
  - beta_t
  - tuned
  - bonett
  - nyblom
  - order_statistic
  - hulc
  - exact
level: 0.9
replications: 20
resamples: 99
seed: 1
