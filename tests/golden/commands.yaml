# Each key names a file in printed/, which holds what its commands print.
# A command on results/NAME runs studies/NAME.yaml first.
tables:  # with --among or --measure, no figures are drawn
  - report results/proportions --among all --format markdown
  - report results/layouts --among all --format markdown
  - report results/series --among all --format markdown
  - report results/distributions --among all --format markdown
  - report results/tests --among all --format markdown
  - report results/cdf --among all --format markdown
  - report results/plugin_kinds --among all --format markdown
  - report results/populations --among all
  - report results/populations --among all --format latex
  - report results/layouts --measure miss_left,width_median --rows method,side --columns n --where level=0.9 --format latex
  - report results/plugin_kinds --among common --table summary --format csv
compare:
  - compare results/layouts student_t bca
  - compare results/rules bc cheap --format csv
  - compare results/rules
  - compare results/plugin_kinds fitted_mean fragile_median
  - compare results/standard_errors formula jackknife
  - compare results/distributions iid bayesian
  - compare results/tests silverman(modes=1) silverman(modes=2)
  - compare results/cdf kolmogorov dkw
export:
  - export results/plugin_kinds intervals.csv
  - score intervals.csv --no-report
  - export results/plugin_kinds tests.csv --table tests
  - export results/plugin_kinds bands.csv --table bands
  - export results/series standard_errors.csv --table standard_errors
replay:
  - replay results/rules --rep 3 --estimand variance
  - replay results/groups --rep 2 --estimand mean_difference --method bca
  - replay results/clusters --rep 2 --estimand correlation --method bca(scheme=cluster)
  - replay results/series --rep 2 --estimand mean
  - replay results/tests --rep 4 --population normal
  - replay results/cdf --band dkw
one_column:
  - interval data/skewed.csv
  - interval data/skewed.csv --estimand variance --all --resamples 199 --format csv
  - interval data/skewed.csv --estimand median --side lower --resamples 199 --format markdown
  - interval data/skewed.csv --estimand maximum --resamples 199
  - interval data/skewed.csv --plugin studies/parts.py --estimand spread --method stretched --method bca --resamples 199 --format csv
  - pvalue data/skewed.csv --resamples 199
pairs:
  - interval data/pairs.csv --column after --column before --estimand paired_difference --resamples 199 --format csv
  - interval data/pairs.csv --column after --column before --resamples 199
  - interval data/visits.csv --column score --by visit --paired patient --resamples 199
  - interval data/visits.csv --column score --by visit --resamples 199
  - pvalue data/visits.csv --column score --by visit --paired patient --resamples 199 --format csv
groups:
  - interval data/groups.csv --by arm --resamples 199 --format csv
  - interval data/groups.csv --by arm --estimand cohens_d --resamples 199 --format latex
  - interval data/groups.csv --by arm --estimand median --resamples 199 --format csv
  - pvalue data/groups.csv --by arm --resamples 199 --format csv
clusters:
  - interval data/schools.csv --column score --resamples 199
  - interval data/schools.csv --column score --cluster school --resamples 199 --format csv
  - interval data/schools.csv --column score --cluster school --estimand median --resamples 199 --format csv
  - interval data/schools.csv --column score --by arm --cluster school --resamples 199 --format csv
  - interval data/schools.csv --column school --column hours --column score --cluster school --estimand coefficient --resamples 199 --format csv
  - pvalue data/schools.csv --column score --by arm --cluster school --resamples 199 --format csv
series:
  - interval data/series.csv --series --resamples 199 --format csv
  - interval data/series.csv --series --estimand median --resamples 199
regression:
  - interval data/doses.csv --estimand coefficient --resamples 199 --format csv
  - 'interval data/doses.csv --estimand "{name: curve_value, at: 5, fit: loess}" --resamples 199'
  - 'interval data/doses.csv --estimand "{name: curve, at: [2, 5, 8], fit: loess}" --band sup_t --band hardle_marron --resamples 199 --format csv'
  - interval data/doses.csv --estimand coefficients --band working_hotelling
  - pvalue data/doses.csv --estimand coefficient --resamples 199
counts:
  - interval data/counts.csv --column visits --count patients --resamples 199 --format csv
  - interval data/outcomes.csv --column cured --count patients --resamples 199
  - interval data/outcomes.csv --column cured --by arm --count patients --resamples 199 --format csv
  - interval data/outcomes.csv --column cured --by arm --count patients --estimand odds_ratio --resamples 199
advice:  # each has its own files: the text, and the study that the command writes
  one_column: advise data/skewed.csv --method student_t --method tuned
  groups: advise data/groups.csv --by arm --method welch_t --format csv
  pairs: advise data/pairs.csv --column after --column before --method fisher_z
  clusters: advise data/schools.csv --column score --cluster school --method robust_t
