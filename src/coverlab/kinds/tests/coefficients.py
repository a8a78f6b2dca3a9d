"""Testing a least-squares coefficient."""

import numpy as np

from coverlab.estimands.setting import Setting
from coverlab.kernels.regression import count_extreme
from coverlab.kinds.tests.test import TEST, fewest_for_p_value
from coverlab.methods.base import Facts, Rule
from coverlab.methods.result import Result
from coverlab.methods.robust import ONE_CLUSTER, Restricted, needs_linear
from coverlab.schemes.clusters import WeightName
from coverlab.trials.trials import Trials

ENUMERATED = "all patterns of weights were taken"


def _is_true(setting: Setting, value: float) -> bool | None:
    truth = setting.exact_truth()
    return None if truth is None else truth == value


@Rule(
    TEST,
    fewest=fewest_for_p_value,
    scheme=None,
    takes_rows=True,
    prepare=needs_linear,
    facts=Facts(null_hypothesis="the $subject is $value", null_true=_is_true),
)
def wild_restricted(
    trials: Trials, *, value: float = 0.0, weights: WeightName | None = None
) -> Result:
    """Whether the estimand has this `value`, by the test that the method of this name inverts.

    The statistic is t, with the standard error HC0 or CR0.
    """
    wild = trials.once(("restricted", weights), lambda: Restricted(trials, weights))
    distances = np.where(wild.failed, np.nan, trials.estimate - value)
    counts = np.array(list(map(count_extreme, wild.terms, wild.errors, distances)))
    p_values = np.where(wild.failed, np.nan, (counts + wild.added) / wild.total)
    notes = {ONE_CLUSTER: wild.failed, ENUMERATED: ~wild.failed & (not wild.added)}
    return Result(statistic=distances / wild.errors, p_value=p_values, notes=notes)
