# Written by `coverlab advise`, which overwrites this file. To make changes, edit a copy of it in
# the same folder.
# The tables in panel/ represent the populations that are not named distributions.
title: Intervals for the mean of score, n = 87 in 22 clusters
population:
- {name: data, file: panel/1.tsv, cluster: x1, label: the sample's clusters}
- {name: data, file: panel/2.tsv, cluster: x1, label: 'cluster effects: fitted normal'}
- {name: data, file: panel/3.tsv, cluster: x1, label: 'cluster effects: more skewed (lognormal shape,
    sigma 0.45)'}
- {name: data, file: panel/4.tsv, cluster: x1, label: 'cluster effects: heavier tails (t shape, 3 df)'}
n: 22
estimand: mean
methods: [robust_t]
level: 0.95
replications: 4000
resamples: 999
seed: 0
