"""CSV that a spreadsheet opens without taking anyone's text for a formula."""

import re

import pandas as pd

_FORMULA = re.compile(r"^(?=[=+\-@])")


def as_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """Write numbers in full. Text that starts like a formula gets an apostrophe before it."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        texts = {x: _FORMULA.sub("'", x) if isinstance(x, str) else x for x in frame[name].unique()}
        safe[name] = frame[name].map(texts)
    safe = safe.rename(columns=lambda name: _FORMULA.sub("'", str(name)))
    return safe.to_csv(index=False, header=header, lineterminator="\n")
