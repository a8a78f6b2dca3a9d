title: The variance on real data
population: {name: real, set: benchmark}
n: [10, 30, 100]
estimand: variance
methods:
  - tuned
  - bonett
  - abc
  - bootstrap_t
  - {name: bootstrap_t, transform: log, label: bootstrap_t_log}
  - standard
  - basic
  - percentile
  - bc
  - bca
  - expanded_percentile
  - cheap
  - hulc
rank_by: [n, population.skewness]
replications: 2000
