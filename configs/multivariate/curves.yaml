title: A quadratic against loess, where the true curve is a cubic
# The curve rises, levels off and rises again, much as the cubic fitted to the cholesterol data
# of Efron and Tibshirani (1993, section 7.3).
population:
  name: regression
  label: cubic
  coefficients: [0, 1, -0.017, 0.00014]
  x: {name: uniform, low: 0, high: 100}
  noise: {name: normal, sd: 22}
n: 164
estimand:
  - {name: curve_value, label: quadratic, degree: 2, at: [60, 100]}
  - {name: curve_value, label: loess, fit: loess, span: 0.3, at: [60, 100]}
  # The slope from 80 to 100, minus the slope from 60 to 80.
  - name: curve_contrast
    label: quadratic change of slope
    degree: 2
    at: [60, 80, 100]
    weights: [0.05, -0.1, 0.05]
  - name: curve_contrast
    label: loess change of slope
    fit: loess
    span: 0.3
    at: [60, 80, 100]
    weights: [0.05, -0.1, 0.05]
methods: [standard, percentile, bca]
standard_errors: [bootstrap, jackknife, formula]
replications: 5_000
