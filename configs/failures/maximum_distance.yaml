# As n grows, the iid bootstrap's distance does not fall. The distances of the two remedies do.
title: Bootstrap distributions of a uniform maximum
population: uniform
n: [50, 160, 500, 1600, 5000]
estimand: maximum
distributions: [iid, m_out_of_n, subsampling]
replications: 400
