title: The jackknife+ (Barber, Candès, Ramdas and Tibshirani 2021)
plugins: [jackknife_plus.py]
population: {name: linear, d: [20, 100, 200]}
n: 100
estimand: {name: parameter, label: y_new}
methods: {name: least_squares, rule: [naive, jackknife, plus]}
level: 0.9
replications: 2000
tables: [{measure: coverage, rows: population.d, columns: method.rule}]
figures: [{measure: coverage, x: population.d, by: method.rule}]
