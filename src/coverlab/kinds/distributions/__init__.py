"""Bootstrap distributions, compared with the true sampling distribution."""

import numpy as np

SKETCHED = 8  # the first replications keep their bootstrap distributions, for the figures
SKETCH_SHARES = (np.arange(200) + 0.5) / 200
NOISE = 0.87  # NOISE/√B is the mean Kolmogorov distance of B draws from their continuous law
