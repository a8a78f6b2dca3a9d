title: Repeated looks at accumulating data (Armitage, McPherson and Rowe 1969)
plugins: [repeated_looks.py]
population: normal
n: [5, 10]  # the largest number of looks
estimand: {name: parameter, label: mean, truth: 0}
methods: [stop_early]
null_value: 0
replications: 200_000
tables: [{measure: [rejection, looks], rows: n}]
figures: [{measure: [rejection, looks], x: n, names: {n: largest number of looks}}]
