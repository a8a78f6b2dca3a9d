title: A plugin's parts
plugins: [parts.py]
n: 14
cells:
  - {population: contaminated, estimand: [mean, spread, looped_spread, second_moment, weighted_second_moment]}
  - {population: two_arms, estimand: [mean_difference, mean_gap]}
  - {population: pairs, estimand: [mean_product, {name: second_moment, column: 2}]}
  - {population: classes, estimand: [mean_product]}
methods:
  - {name: percentile, scheme: [symmetrised, bayesian, cluster]}
  - bca
  - abc
  - bootstrap_t
  - stretched
level: 0.9
replications: 20
resamples: 99
seed: 1
