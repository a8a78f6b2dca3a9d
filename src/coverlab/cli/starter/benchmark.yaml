# yaml-language-server: $$schema=$schema
# Edit `my_interval` in the plugin, then run this study. A new run computes only what has changed.
title: $title
plugins: [$plugin]

population: {name: real, set: benchmark}  # 130 columns of real data
n: [10, 30, 100]

# Your method and the best known methods. For another estimand, replace the next two lines with one
# of the commented pairs below them.
estimand: mean
methods: [my_interval, tuned, bootstrap_t, hall_t, bca, student_t]
# estimand: variance
# methods: [my_interval, tuned, {name: bootstrap_t, transform: log}, bonett, bca]
# estimand: median
# methods: [my_interval, nyblom, order_statistic, hulc, percentile, bca]

rank_by: [n, population.skewness]
level: 0.95
replications: 2000
resamples: 1999
seed: 0
