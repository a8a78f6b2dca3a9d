title: Bands for a distribution function
population: exponential
n: 20
estimand: cdf
bands: [kolmogorov, dkw, sup_t]
replications: 20
resamples: 99
seed: 1
