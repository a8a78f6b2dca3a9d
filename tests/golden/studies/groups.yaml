title: Two groups
population: {name: groups, of: [{name: normal, mean: 2}, exponential], ratio: 1.5}
n: 12
estimand:
  - mean_difference
  - median_difference
  - {name: quantile_difference, p: 0.7}
  - ratio
  - cohens_d
  - auc
methods:
  - {name: basic, scheme: [bayesian, parametric, {name: m_out_of_n, m: 6}]}
  - bca
  - abc
  - bootstrap_t
  - {name: bootstrap_t, se: jackknife}
  - welch_t
  - tuned
  - robust_t
  - wild_restricted
  - noncentral_t
  - delong
level: 0.9
replications: 20
resamples: 99
seed: 1
