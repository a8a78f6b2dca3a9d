title: The costly methods on real data
population: {name: real, set: benchmark}
n: [10, 30]
methods:
  - {name: bootstrap_t, se: nested, label: bootstrap_t_nested}
  - {name: bootstrap_t, stabilize: true, label: bootstrap_t_stabilized}
  - double
estimand: [mean, variance, median]
cells:
  - {}
  - {estimand: mean, methods: [tuned, bootstrap_t, wild_restricted]}
  - {estimand: variance, methods: [tuned, {name: bootstrap_t, transform: log, label: bootstrap_t_log}]}
  - {estimand: median, methods: [nyblom, order_statistic]}
rank_by: estimand
replications: 500
resamples: 999
