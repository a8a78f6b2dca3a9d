title: A plugin's test, band and estimators
plugins: [parts.py]
population: contaminated
n: 14
estimand: [{name: parameter, truth: 0}, quartiles]
methods: [fitted_mean, fragile_median]
tests: sign_flip
bands: [sup_t, constant_width]
null_value: 0.5
replications: 20
resamples: 99
seed: 1
