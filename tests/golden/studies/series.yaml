title: Series
population: {name: ar1, phi: 0.4}
n: 40
estimand: [mean, median]
methods:
  - {name: basic, scheme: [iid, moving_block, circular_block, stationary, parametric]}
  - {name: bca, scheme: [{name: moving_block, length: 4}, parametric]}
  - {name: bootstrap_t, scheme: [moving_block, {name: stationary, length: 3}]}
  - {name: bootstrap_t, se: [jackknife, nested], scheme: {name: circular_block, length: 4}}
  - {name: bootstrap_t, stabilize: true, scheme: {name: circular_block, length: 4}}
  - {name: double, inner: 39, scheme: {name: circular_block, length: 4}}
standard_errors: [formula, {name: bootstrap, scheme: circular_block}]
level: 0.9
replications: 20
resamples: 99
seed: 1
