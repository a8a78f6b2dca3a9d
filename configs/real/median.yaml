title: The median on real data
population: {name: real, set: benchmark}
n: [10, 30, 100]
estimand: median
methods:
  - order_statistic
  - nyblom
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
