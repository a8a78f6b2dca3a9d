# For contrast, a regular case: the iid bootstrap's distance falls, and small resamples are worse.
title: Bootstrap distributions of an exponential mean
population: exponential
n: [50, 160, 500, 1600, 5000]
estimand: mean
distributions: [iid, m_out_of_n]
replications: 400
