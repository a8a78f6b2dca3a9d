# Written by `coverlab advise`, which overwrites this file. To make changes, edit a copy of it in
# the same folder.
# The tables in panel/ represent the populations that are not named distributions.
title: Intervals for the correlation of after, before, n = 16
population:
- name: data
  file: panel/1.tsv
  label: smoothed sample
- name: data
  file: panel/2.tsv
  label: heavier tails
- name: data
  file: panel/3.tsv
  label: fitted margins
- name: data
  file: panel/4.tsv
  label: more skewed margins
n: 16
estimand: correlation
methods: [fisher_z]
level: 0.95
replications: 4000
resamples: 999
seed: 0
