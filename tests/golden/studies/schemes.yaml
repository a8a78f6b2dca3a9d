title: Schemes for independent values
population: exponential
n: 16
estimand: [mean, median]
cells:
  - {}
  - {population: uniform, estimand: maximum}
  - {population: normal, estimand: variance}
methods:
  - {name: basic, scheme: [parametric, m_out_of_n, {name: subsampling, m: 6}, smoothed, bayesian]}
  - {name: bca, scheme: [parametric, smoothed]}
  - {name: bootstrap_t, scheme: [parametric, m_out_of_n, smoothed]}
  - {name: percentile, scheme: {name: parametric, family: lognormal}}
level: 0.9
replications: 20
resamples: 99
seed: 1
