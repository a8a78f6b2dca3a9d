title: Tests of modes
population: [normal, {name: mixture, of: [{name: normal, mean: -2}, {name: normal, mean: 2}]}]
n: 30
tests: [{name: silverman, modes: [1, 2]}, {name: hall_york, within: [-3, 3]}]
level: [0.8, 0.95]
replications: 20
resamples: 99
seed: 1
