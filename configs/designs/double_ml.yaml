title: Double machine learning in the partially linear model, by DoubleML
plugins: [double_ml.py]
population: partially_linear
n: 500
estimand: {name: parameter, label: effect}
methods: {name: lasso, score: [partialling out, IV-type]}
level: [0.9, 0.95]
replications: 500
tables: [{measure: [coverage, width_mean, bias], rows: [method.score, level]}]
figures: [{measure: coverage, x: method.score, facet: level}]
