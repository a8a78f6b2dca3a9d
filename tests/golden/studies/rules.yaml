title: Rules and their options
population: {name: gamma, a: 2}
n: 12
estimand: [mean, variance]
methods:
  - bc
  - expanded_percentile
  - cheap
  - {name: double, inner: 49}
  - {name: bootstrap_t, se: formula, transform: [log, sqrt]}
  - {name: bootstrap_t, stabilize: true}
  - {name: exact, assume: normal}
  - {name: hulc, median_bias: 0.1}
  - {name: robust_t, replications: 10}
  - wild_restricted
replications: 20
resamples: 99
seed: 1
