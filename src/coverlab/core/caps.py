"""Upper limits for a study. A study that exceeds a limit is rejected immediately."""

FILE_BYTES = 200_000
NESTING = 20
EXPANDED_VALUES = 100_000  # values in a study file after its aliases are expanded
SWEEP = 20_000  # parts that one entry's lists of options may expand to
CELLS = 20_000
ROWS = 500_000  # cells times methods times levels
SAMPLE_SIZE = 10_000_000
CLUSTER_SIZE = 10_000
SAMPLE_NUMBERS = 40_000_000  # in all the groups and variables of one sample
PRODUCTS = 50_000_000  # rows times the terms that an estimand of rows tabulates
RESAMPLES = 1_000_000
INNER_RESAMPLES = 100_000
REPLICATIONS = 20_000_000
SHARDS = 10_000

# Rates start to change beyond 1e±76 for the values, and 1e±150 for the estimates. The margin allows
# for heavy tails, and for higher powers in a user's code.
VALUE_SIZE = 1e36
ESTIMATE_SIZE = 1e100
SIZE_IN_ERRORS = 1e11  # at this size, rounding changes a 95% interval's coverage by 0.0001
LABELS = 100  # groups, or levels of a factor
COMPONENTS = 1000  # of a vector
