# yaml-language-server: $$schema=$schema
# `coverlab check` validates this file, `coverlab run` runs it, and `coverlab list` shows the
# available populations, estimands and methods.
title: $title
plugins: [$plugin]  # Python files with your own code; paths are relative to this file

population: {name: confounded, effect: {from: 0, to: 0.6, by: 0.2}}  # from the plugin
n: [50, 200]
estimand: {name: parameter, label: effect}  # each method computes its own estimate of this
methods: [crude, adjusted]
null_value: 0       # the null hypothesis for the rejection rate
replications: 1000  # increase this for a paper; a new run computes only the added replications

# Every run writes these tables and figures. An option such as population.effect can be used as a
# factor, like n.
tables:
  - measure: [bias, empirical_se, model_se, coverage]
    rows: [n, method]
    where: {population.effect: 0.4}
figures:
  - {measure: rejection, x: population.effect, by: method, facet: n}
