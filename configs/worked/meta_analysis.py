"""Random-effects meta-analysis of n studies, each with an effect and its known variance."""

import numpy as np

import coverlab

# The variances of the studies' effects, by the pattern of their sizes.
VARIANCES = {
    "equal": lambda k: np.full(k, 0.1),
    "varied": lambda k: np.linspace(0.02, 0.18, k),
    "one_large": lambda k: np.r_[0.01, np.full(k - 1, 0.1)],
    "one_small": lambda k: np.r_[0.1, np.full(k - 1, 0.01)],
}


@coverlab.population(batched=True)
def studies(rng, shape, *, tau2=0.0, sizes="equal"):
    variances = np.broadcast_to(VARIANCES[sizes](shape[1]), shape)
    return np.stack([rng.normal(0, np.sqrt(variances + tau2)), variances], axis=-1)


def pooled(effects, variances):
    """Return the weighted mean, the sum of the weights, and Cochran's Q."""
    weights = 1 / variances
    mean = np.average(effects, axis=1, weights=weights)
    return mean, weights.sum(axis=1), (weights * (effects - mean[:, None]) ** 2).sum(axis=1)


def random_effects(sample):
    """Pool the effects with DerSimonian and Laird's (1986) estimate of tau squared."""
    effects, variances = sample[..., 0], sample[..., 1]
    _, total, q = pooled(effects, variances)
    tau2 = np.maximum(q - (effects.shape[1] - 1), 0) / (total - (variances**-2).sum(axis=1) / total)
    return pooled(effects, variances + tau2[:, None])


@coverlab.method(resampling=False, batched=True)
def dersimonian_laird(trial):
    mean, total, _ = random_effects(trial.sample)
    return coverlab.Fit(mean, se=total**-0.5)


@coverlab.method(resampling=False, batched=True)
def hartung_knapp(trial):
    """Hartung and Knapp (2001): the weighted residual variance, with Student's t."""
    mean, total, q = random_effects(trial.sample)
    df = trial.sample.shape[1] - 1
    return coverlab.Fit(mean, se=np.sqrt(q / df / total), df=df)
