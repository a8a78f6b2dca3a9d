population: exponential
n: [16, 36]
estimand: mean
methods: [student_t, percentile, bca, abc, bootstrap_t, exact]
replications: 100_000
