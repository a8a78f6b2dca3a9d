# Written by `coverlab advise`, which overwrites it: to change it, work on a copy in this folder.
# The tables in panel/ stand for populations that have no name.
title: Which interval for the correlation of after, before, n = 16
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
