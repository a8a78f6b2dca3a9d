# No replicate exceeds the sample's maximum, and most equal it, so the iid bootstrap is inconsistent.
# Remedies: draw from the fitted uniform, or draw only √n values.
title: Maximum of a uniform population
population: uniform
n: [50, 500]
estimand: maximum
methods:
  - percentile
  - basic
  - {name: basic, scheme: [parametric, m_out_of_n]}
  - exact
standard_errors:
  - bootstrap
  - {name: bootstrap, scheme: [parametric, m_out_of_n]}
distributions: [iid, parametric, m_out_of_n]
replications: 4000
