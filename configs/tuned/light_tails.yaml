# These two resemble populations that `tuned` was fitted on.
title: What the tuned interval costs on light tails
population: [normal, uniform]
n: [8, 16, 32, 64, 128]
estimand: [mean, variance]
methods: [tuned, student_t, bonett]
level: [0.9, 0.95, 0.99]
replications: 20_000
