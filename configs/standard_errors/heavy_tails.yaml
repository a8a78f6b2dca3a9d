# A resample's median can be the sample's most extreme value. The robust form ignores such replicates.
title: Standard error of a median under heavy tails
population: [t3, cauchy]
n: [11, 21]
estimand: median
standard_errors:
  - {name: bootstrap, resamples: 250}
  - bootstrap
  - robust
replications: 50_000
