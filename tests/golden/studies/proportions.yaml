title: Zeros and ones
n: 17
cells:
  - population: {name: bernoulli, p: 0.31}
    estimand: mean
  - population: {name: groups, of: [{name: bernoulli, p: 0.57}, {name: bernoulli, p: 0.31}]}
    estimand: [mean_difference, odds_ratio]
methods:
  - wald
  - wilson
  - exact
  - newcombe
  - agresti_caffo
  - woolf
  - percentile
  - {name: bootstrap_t, transform: logit}
level: 0.9
replications: 20
resamples: 99
seed: 1
