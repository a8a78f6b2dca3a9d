# The variance is infinite, so a few values dominate each bootstrap distribution.
# Remedies: resamples of √n values, rescaled at the true rate 1 - 1/alpha, or studentised.
title: Mean of a stable population with infinite variance
population: {name: stable, alpha: 1.5, beta: 1}
n: 200
estimand: mean
methods:
  - student_t
  - percentile
  - bootstrap_t
  - {name: basic, scheme: {name: m_out_of_n, rate: 0.3333333333}, label: basic (m out of n)}
  - {name: bootstrap_t, scheme: m_out_of_n, label: bootstrap_t (m out of n)}
standard_errors: [bootstrap]
