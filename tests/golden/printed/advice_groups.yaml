# Written by `coverlab advise`, which overwrites this file. To make changes, edit a copy of it in
# the same folder.
# The tables in panel/ represent the populations that are not named distributions.
title: Intervals for the mean_difference of response, drug minus placebo, n = 12 and 14
population:
- name: groups
  of:
  - {name: data, file: panel/1.tsv}
  - {name: data, file: panel/2.tsv}
  ratio: 1.1666666666666667
  label: smoothed sample
- name: groups
  of:
  - {name: uniform, low: 0.7702727272727272, high: 12.206727272727273}
  - {name: gumbel_l, loc: 7.086813811004869, scale: 1.65008804518534}
  ratio: 1.1666666666666667
  label: fitted uniform / fitted gumbel_l
- name: groups
  of:
  - {name: gumbel_l, loc: 8.492752628800595, scale: 2.3425720708704767}
  - {name: uniform, low: 1.209769230769231, high: 9.20823076923077}
  ratio: 1.1666666666666667
  label: fitted gumbel_l / fitted uniform
- name: groups
  of:
  - {name: data, file: panel/3.tsv}
  - {name: data, file: panel/4.tsv}
  ratio: 1.1666666666666667
  label: more skewed (lognormal shape, sigma 0.6) / more skewed (lognormal shape, sigma 0.85)
- name: groups
  of:
  - {name: data, file: panel/5.tsv}
  - {name: data, file: panel/6.tsv}
  ratio: 1.1666666666666667
  label: heavier tails (t shape, 10 df) / heavier tails (t shape, 3 df)
- name: groups
  of:
  - name: mildest
    of: {name: lognormal, mu: 1.891256037121095, sigma: 0.3861047402961883}
  - name: mildest
    of: {name: lognormal, mu: 1.7769033601126727, sigma: 0.272036495233601}
  ratio: 1.1666666666666667
  label: unseen tail (lognormal, sigma 0.39) / unseen tail (lognormal, sigma 0.27)
n: 12
estimand: mean_difference
methods: [welch_t]
level: 0.95
replications: 4000
resamples: 999
seed: 0
