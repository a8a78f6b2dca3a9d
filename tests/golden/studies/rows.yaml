title: Estimands of rows
n: 20
cells:
  - population: {name: bivariate_normal, rho: 0.5}
    estimand: [correlation, spearman]
  - population: {name: multivariate_normal, mean: [2, 4, 1], cov: [[3, 1, 1], [1, 1, 0.3], [1, 0.3, 1]]}
    estimand: [{name: ratio, columns: [1, 2]}, eigenvalue_share, {name: eigenvector, variable: 2}]
  - population: {name: mediation, a: 0.5, b: 0.4}
    estimand: indirect_effect
methods:
  - {name: percentile, scheme: [bayesian, parametric]}
  - bca
  - abc
  - {name: bootstrap_t, se: [formula, jackknife]}
  - {name: bootstrap_t, se: nested, inner: 10, transform: fisher_z}
  - fisher_z
  - sobel
level: 0.9
replications: 20
resamples: 99
seed: 1
