title: Bands
population: {name: regression, coefficients: [0, 1], x: uniform}
n: 30
cells:
  - estimand:
      - {name: curve, at: [0.3, 0.7], degree: 2}
      - {name: curve, at: [0.3, 0.7], fit: loess}
      - {name: curve, at: [0.3, 0.7], fit: kernel, bandwidth: 0.3}
      - coefficients
bands:
  - pointwise
  - {name: bonferroni, se: classical}
  - {name: sup_t, scheme: [iid, wild, residual]}
  - calibrated_percentile
  - hardle_marron
  - working_hotelling
level: 0.9
replications: 20
resamples: 99
seed: 1
