title: The mean on real data
population: {name: real, set: benchmark}
n: [10, 30, 100]
estimand: mean
methods:
  - tuned
  - student_t
  - hall_t
  - abc
  - bootstrap_t
  - beta_t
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
