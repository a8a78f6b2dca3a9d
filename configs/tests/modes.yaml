title: Size and power of two tests of one mode
population:
  - normal
  - name: mixture
    label: two normals
    of: [{name: normal, mean: -1.5}, {name: normal, mean: 1.5}]
n: [50, 100, 200, 400]
tests:
  - silverman
  - {name: hall_york, within: [-1.5, 1.5], label: hall_york within 1.5}
  - {name: hall_york, within: [-3, 3], label: hall_york within 3}
resamples: 199
replications: 2000
tables:
  - {measure: [rejection, adjusted_power], rows: [population, n, test]}
figures:
  - {measure: rejection, x: n, by: test, facet: population}
