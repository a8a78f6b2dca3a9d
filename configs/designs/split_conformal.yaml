title: Split conformal prediction, by MAPIE
plugins: [split_conformal.py]
population: linear
n: [6, 50]
estimand: {name: parameter, label: y_new}
methods: [split]
level: [0.8, 0.9]
replications: 10_000
tables: [{measure: [coverage, coverage_sd, width_median], rows: [n, level]}]
figures: [{measure: [coverage, coverage_sd], x: n, by: level}]
