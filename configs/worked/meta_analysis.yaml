title: DerSimonian-Laird against Hartung-Knapp in random-effects meta-analysis
plugins: [meta_analysis.py]
population:
  name: studies
  tau2: [0, 0.01, 0.05, 0.1, 0.3]
  sizes: [equal, varied, one_large, one_small]
n: [2, 3, 4, 5, 7, 10, 15, 20, 30, 50]
estimand: {name: parameter, label: effect, truth: 0}
methods: [dersimonian_laird, hartung_knapp]
tables:
  - measure: coverage
    rows: n
    columns: [method, population.tau2]
    over: {population.sizes: mean}
    title: Coverage (%) of 95% intervals for the mean effect
    percent: true
    digits: 1
    mcse: note
    names: &names
      n: '$k$'
      population.tau2: '$\tau^2$'
      population.sizes: the size pattern
      dersimonian_laird: DerSimonian–Laird
      hartung_knapp: Hartung–Knapp
      equal: equal sizes
      varied: varied sizes
      one_large: one large study
      one_small: one small study
figures:
  - measure: coverage
    x: n
    facet: [population.tau2, population.sizes]
    where: {population.tau2: [0, 0.05, 0.3]}
    percent: true
    names: {<<: *names, n: 'number of studies $k$'}
