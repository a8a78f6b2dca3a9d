title: Error bars for a model's accuracy (Bowyer, Aitchison and Ivanova 2025)
plugins: [model_accuracy.py]
population: questions
n: [3, 10, 30, 100]
estimand: mean
methods: [wald, wilson, {name: exact, assume: bernoulli, label: Clopper-Pearson}, posterior]
replications: 200_000
tables: [{measure: coverage, rows: n, columns: method}]
figures: [{measure: coverage, x: n, by: method}]
