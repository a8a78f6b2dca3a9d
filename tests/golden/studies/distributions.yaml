title: Bootstrap distributions
n: 16
cells:
  - {population: exponential, estimand: [mean, median]}
  - {population: uniform, estimand: maximum}
  - {population: {name: groups, of: [normal, exponential]}, estimand: mean_difference}
  - {population: {name: clustered, size: 3, icc: 0.4}, estimand: coefficient}
distributions: [iid, parametric, m_out_of_n, smoothed, bayesian, circular_block, residual, cluster]
replications: 20
resamples: 99
seed: 1
