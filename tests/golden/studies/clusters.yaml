title: Clusters, with schemes that respect them and schemes that do not
population: {name: clustered, size: {name: poisson, mu: 4}, icc: 0.4, x_icc: 0.4}
n: 10
estimand:
  - {name: mean, column: y}
  - {name: variance, column: y}
  - {name: quantile, p: 0.6, column: y}
  - {name: coefficient, term: x}
  - correlation
methods:
  - {name: percentile, scheme: bayesian}
  - {name: bca, scheme: [iid, cluster]}
  - {name: bootstrap_t, scheme: [iid, cluster, wild_cluster, wild]}
  - {name: bootstrap_t, se: jackknife, scheme: cluster}
  - {name: bootstrap_t, se: nested, inner: 10, scheme: cluster}
  - abc
  - student_t
  - robust_t
  - wild_restricted
level: 0.9
replications: 20
resamples: 99
seed: 1
