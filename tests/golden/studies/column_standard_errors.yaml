title: Standard errors of the mean of one column
population: {name: bivariate_normal, rho: 0.5}
n: 14
estimand: {name: mean, column: 1}
standard_errors: [formula, jackknife, bootstrap]
replications: 20
resamples: 99
seed: 1
