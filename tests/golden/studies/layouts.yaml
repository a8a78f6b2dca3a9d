title: Sides, levels and a table of one's own
population: exponential
n: [8, 16]
estimand: mean
methods: [student_t, bca]
level: [0.8, 0.9]
side: [two, lower]
null_value: 0.6
tables:
  - {measure: coverage, rows: [method, n], columns: [level, side]}
replications: 20
resamples: 99
seed: 1
