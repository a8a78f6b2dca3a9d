# Written by `coverlab advise`, which overwrites this file. To make changes, edit a copy of it in
# the same folder.
# The tables in panel/ represent the populations that are not named distributions.
title: Intervals for the mean of hours, n = 20
population:
- {name: data, file: panel/1.tsv, label: smoothed sample}
- {name: gamma, a: 2.778359377957077, scale: 6.98997046749221, label: fitted gamma}
- {name: lognormal, mu: 2.7757113227978656, sigma: 0.6415473800719236, label: fitted lognormal}
- name: mildest
  of: {name: lognormal, mu: 2.6730440900206878, sigma: 0.7658888208234628}
  label: unseen tail (lognormal, sigma 0.77)
- {name: data, file: panel/2.tsv, label: 'more skewed (lognormal shape, sigma 0.9)'}
n: 20
estimand: mean
methods: [student_t, tuned]
level: 0.95
replications: 4000
resamples: 999
seed: 0
