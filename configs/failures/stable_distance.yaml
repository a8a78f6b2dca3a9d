# As n grows, the iid bootstrap's distance does not fall. The distance of the remedy does.
title: Bootstrap distributions of a mean with infinite variance
population: {name: stable, alpha: 1.5, beta: 1}
n: [50, 160, 500, 1600, 5000]
estimand: mean
distributions:
  - iid
  - {name: m_out_of_n, rate: 0.3333333333, label: m_out_of_n}
replications: 1000
