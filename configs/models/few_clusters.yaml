# Cameron, Gelbach and Miller (2008), table 2 of the working paper, with the default method added.
title: A slope with few clusters
population: {name: clustered, size: 30, icc: 0.5, x_icc: 0.5, label: clustered}
n: [5, 10, 20, 30]
estimand: {name: coefficient, term: x, label: slope}
methods:
  - {name: robust_t, errors: classical, df: normal, label: classical z}
  - {name: robust_t, errors: cr1s, df: normal, label: CR1S z}
  - {name: robust_t, errors: jackknife, df: normal, label: jackknife z}
  - {name: bootstrap_t, scheme: cluster, label: pairs bootstrap-t}
  - {name: wild_restricted, weights: rademacher, label: wild restricted}
  - {name: wild_restricted, weights: webb, label: wild restricted Webb}
  - {name: robust_t, errors: cr1s, df: clusters, label: CR1S t}
  - robust_t
replications: 20_000
resamples: 399
