"""A kind of result from outside the package: estimates less their bootstrap bias."""

from coverlab.spec.cells import Procedure, key_of
from coverlab.spec.kind import Kind, Measure


def errors(row):
    return row["corrected"] - row.truth


class Corrected(Kind):
    name, key, category, example = "corrected", "corrected", "scheme", "iid"
    exported = ("corrected",)
    measures = (Measure("bias", "bias", errors, "mean", sets_precision=True),)

    def procedures(self, cell, entry):
        scheme, count = entry.part.bind(cell.setting), cell.study.resamples

        def compute(shared):
            trials = shared.using(scheme, count)
            return {"corrected": trials.estimate - trials.deviations.mean(axis=1)}

        key = key_of(self.name, scheme, count)
        return [Procedure(key, f"correction {scheme.name}", compute, scheme, resamples=count)]
