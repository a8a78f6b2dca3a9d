"""coverlab's exceptions, and suggestions for misspelled names."""

import difflib
from collections.abc import Iterable


class CoverlabError(Exception):
    """An error whose message is self-contained, so the commands print no traceback for it."""


class InputError(CoverlabError, ValueError):
    """Raised for an invalid study, argument or data set.

    The message has one line for each mistake. Most mistakes are found before any replication
    is computed. This is a subclass of `ValueError`.

    Examples
    --------
    >>> import coverlab
    >>> study = {"population": "normal", "n": 10, "estimand": "mean", "methods": "bac"}
    >>> try:
    ...     coverlab.run(study, out=None)
    ... except coverlab.InputError as error:
    ...     print(error)  # doctest: +ELLIPSIS
    methods: unknown method "bac". Did you mean "bca"?...
    """


class RunError(CoverlabError, RuntimeError):
    """Raised when a run cannot continue.

    Typical causes are a population that raises an exception, a method that fails on all of its
    first samples, and a file that cannot be written. Replications that were completed before
    the error remain in the results folder. This is a subclass of `RuntimeError`.

    A method that fails on only some samples does not stop the run. Those failures are counted
    in `Results.notes`.

    Examples
    --------
    >>> import coverlab
    >>> def broken(sample, level):
    ...     raise ValueError("no convergence")
    >>> study = {"population": "normal", "n": 10, "estimand": "mean", "methods": broken}
    >>> try:
    ...     coverlab.run(study, out=None, jobs=1, quiet=True)
    ... except coverlab.RunError as error:
    ...     print("no convergence" in str(error))
    True
    """


class NotApplicableError(CoverlabError):
    """Raise this in a `prepare` function to leave a method out of a cell.

    The message gives the reason. The tables print it after the method's name, so write it as a
    clause, such as "it needs at least 20 values".

    See Also
    --------
    method : The decorator that takes a `prepare` function.

    Examples
    --------
    >>> import coverlab
    >>> def needs_20_values(setting):
    ...     if setting.n < 20:
    ...         raise coverlab.NotApplicableError("it needs at least 20 values")
    >>> @coverlab.method(prepare=needs_20_values)
    ... def two_errors(trial, level):
    ...     return trial.estimate - 2 * trial.se, trial.estimate + 2 * trial.se
    >>> study = {"population": "normal", "n": [10, 40], "estimand": "mean",
    ...          "methods": ["student_t", two_errors]}
    >>> results = coverlab.run(study, replications=50, out=None, jobs=1, quiet=True)
    >>> results.summary[["n", "method"]]
        n      method
    0  10   student_t
    1  40   student_t
    2  40  two_errors
    """


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a space and a sentence that suggests the closest choice, or an empty string."""

    def similarity(choice: str) -> float:
        # Swapped letters are the most common typo, and the ratio alone ranks them too low.
        swapped, same_start = sorted(choice) == sorted(word), choice[:1] == word[:1]
        return (
            difflib.SequenceMatcher(None, word, choice).ratio() + 0.3 * swapped + 0.01 * same_start
        )

    nearest = max(choices, key=similarity, default=None)
    return f' Did you mean "{nearest}"?' if nearest and similarity(nearest) >= 0.6 else ""
