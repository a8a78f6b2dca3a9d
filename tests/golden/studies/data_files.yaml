title: Files as populations
n: 12
cells:
  - population: {name: data, file: ../data/schools.csv, column: score}
    estimand: mean
  - population: {name: data, file: ../data/schools.csv, column: [arm, hours, score], cluster: school, label: arms}
    estimand: {name: coefficient, response: score, term: 1, label: effect of arm}
  - population: {name: data, file: ../data/schools.csv, column: [school, hours, score], cluster: school, label: fixed effects}
    estimand: coefficient
methods:
  - {name: bootstrap_t, scheme: [cluster, wild_cluster]}
  - {name: bca, scheme: [iid, cluster]}
  - robust_t
  - wild_restricted
level: 0.9
replications: 20
resamples: 99
seed: 1
