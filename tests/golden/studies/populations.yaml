title: True values of other populations
population:
  - lognormal
  - t3
  - {name: t, df: 6}
  - {name: stable, alpha: 1.7}
  - {name: mixture, of: [normal, {name: normal, mean: 3}], weights: [0.8, 0.2]}
  - {name: mildest, of: exponential}
  - {name: real, data: "AER/CPSSW8:earnings"}
  - {name: real, data: "wooldridge/countymurders:murders"}
n: 10
estimand: mean
methods: [student_t]
replications: 20
resamples: 99
seed: 1
