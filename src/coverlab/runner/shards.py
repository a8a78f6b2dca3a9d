"""Splitting a study into shards for separate jobs, and checking the shards before a merge.

A shard takes the same fraction of every row's replications. So all shards cost about the same,
regardless of the cost of each cell, and they run independently. Each shard has its own store.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from coverlab.core import caps
from coverlab.core.streams import digest
from coverlab.errors import InputError, RunError
from coverlab.runner.reuse import stale_by_inputs
from coverlab.spec.plan import Plan, Wanted
from coverlab.store.folder import SHARDS, FolderStore
from coverlab.store.manifest import Manifest, ShardRecord
from coverlab.usercode.environment import core_versions

_FOLDER = re.compile(r"(\d+)-of-(\d+)")


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def read(cls, text: str) -> "Shard":
        if not (match := re.fullmatch(r"\s*(-?\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
            raise InputError(
                f'--shard must be a number and a count, as in 3/20, not "{text[:60]}".'
            )
        number, total = map(int, match.groups())
        if not 1 <= total <= caps.SHARDS:
            raise InputError(f"--shard {text}: the count must be from 1 to {caps.SHARDS:,}.")
        if not 1 <= number <= total:
            raise InputError(f"--shard {text}: these shards are numbered from 1 to {total}.")
        return cls(number, total)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def store_in(self, folder: Path) -> FolderStore:
        return FolderStore(folder / SHARDS / f"{self.number}-of-{self.total}")

    def share(self, plan: Plan) -> list[Wanted]:
        """Return the work of this shard for each cell."""
        if plan.study.precision:
            raise InputError(
                "a study with a `precision` cannot run in shards, because its number of "
                "replications depends on a pilot run. Use --replications; `coverlab check` "
                "estimates how many are needed."
            )
        # The shards take turns at the remainders. Cells that share samples have the same turn, and
        # so stay in the same shards.
        turns: dict[tuple[str, int], int] = {}
        shares = []
        for planned in plan.cells:
            turn = turns.setdefault((planned.cell.population.identity, planned.cell.n), len(turns))
            place = (self.number - 1 + turn) % self.total
            wanted = planned.wanted(plan.study.replications)
            shares.append([(x, cut) for x, span in wanted if (cut := self._part(span, place))])
        return shares

    def _part(self, span: range, place: int) -> range:
        return span[len(span) * place // self.total : len(span) * (place + 1) // self.total]


def shard_record(plan: Plan, share: Sequence[Wanted], overrides: Mapping[str, Any]) -> ShardRecord:
    """Describe a shard that is about to start."""
    work = {
        (planned.cell.key, procedure.key, span.start, span.stop)
        for planned, some in zip(plan.cells, share, strict=True)
        for procedure, span in some
    }
    return ShardRecord(
        work=digest(sorted(work)).hex()[:20],
        overrides={
            name: getattr(plan.study, name) for name, x in overrides.items() if x is not None
        },
        versions=core_versions(),
    )


@dataclass(frozen=True)
class Shards:
    """The shards in a study's folder."""

    folder: Path
    total: int
    manifests: dict[Shard, Manifest]  # of the shards that have started

    @classmethod
    def in_folder(cls, folder: Path) -> "Shards":
        names = (_FOLDER.fullmatch(path.name) for path in (folder / SHARDS).glob("*/"))
        shards = sorted(Shard(*map(int, match.groups())) for match in names if match)
        if not shards:
            raise RunError(
                f"all shards are missing from {folder / SHARDS}. Run the study with --shard, and "
                "give the same --out here."
            )
        total, *others = sorted({shard.total for shard in shards})
        if others:
            counts = " and ".join(map(str, [total, *others]))
            raise InputError(
                f"{folder / SHARDS} contains shards with different counts: {counts}. Keep the "
                "shards of one count, and remove the others."
            )
        manifests = {shard: shard.store_in(folder).manifest() for shard in shards}
        return cls(folder, total, {k: x for k, x in manifests.items() if x and x.shard})

    @property
    def overrides(self) -> dict[str, Any]:
        """The seed and the replications, if most shards were given them on the command line."""
        given = [x.shard.overrides for x in self.manifests.values() if x.shard]
        return max(given, key=given.count, default={})

    def checked(self, plan: Plan) -> list[FolderStore]:
        """Return the shards' stores if they make up this study. Otherwise report the bad shards."""
        stores = []
        wrong: dict[str, list[int]] = {}  # the shards' numbers, by what is wrong with them
        incomplete: dict[str, list[int]] = {}
        for shard in (Shard(number, self.total) for number in range(1, self.total + 1)):
            stores.append(store := shard.store_in(self.folder))
            manifest = self.manifests.get(shard)
            if manifest is None or (record := manifest.shard) is None:
                incomplete.setdefault("missing", []).append(shard.number)
            elif reason := _difference(plan, share := shard.share(plan), manifest, store):
                wrong.setdefault(reason, []).append(shard.number)
            elif not (record.finished and _is_complete(store, plan, share)):
                incomplete.setdefault("unfinished", []).append(shard.number)
        if wrong:
            raise InputError(self._message(wrong, "Run these shards again with the current study."))
        if incomplete:
            first = min(min(numbers) for numbers in incomplete.values())
            advice = (
                f"Run these shards, as in --shard {first}/{self.total}, or copy them into "
                f"{self.folder / SHARDS}."
            )
            raise RunError(self._message(incomplete, advice))
        return stores

    def _message(self, numbers_by_fault: Mapping[str, list[int]], advice: str) -> str:
        lines = (
            f"shard{'s' * (len(numbers) > 1)} {_in_ranges(numbers)} of {self.total}: {fault}"
            for fault, numbers in numbers_by_fault.items()
        )
        return "\n".join([f"{self.folder / SHARDS} cannot be merged.", *lines, advice])


def _difference(
    plan: Plan, share: Sequence[Wanted], manifest: Manifest, store: FolderStore
) -> str | None:
    """Say how a shard differs from what this process would compute."""
    record, study = manifest.shard, plan.study
    assert record is not None
    ours = {**core_versions(), "seed": study.seed, "replications": study.replications}
    theirs = {
        **record.versions,
        "seed": manifest.seed,
        "replications": manifest.cells[0].replications,
    }
    for name, value in ours.items():
        if theirs.get(name) != value:
            return f"computed with {name} {theirs.get(name)} instead of {value}"
    if record.work != shard_record(plan, share, {}).work:
        return "computed for a different study, or with different code in its plugins"
    for planned, some in zip(plan.cells, share if record.finished else (), strict=False):
        for stale in stale_by_inputs(store, planned.cell, [each for each, _ in some]):
            return stale.reason
    return None


def _is_complete(store: FolderStore, plan: Plan, share: Sequence[Wanted]) -> bool:
    return not any(
        store.missing(planned.cell.key, procedure.key, span)
        for planned, some in zip(plan.cells, share, strict=True)
        for procedure, span in some
    )


def _in_ranges(numbers: list[int]) -> str:
    """Write numbers in the form of Slurm's `--array`: 3,7-12."""
    present = set(numbers)
    firsts = [x for x in numbers if x - 1 not in present]
    lasts = [x for x in numbers if x + 1 not in present]
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(
        f"{a}-{b}" if b > a + 1 else ",".join(map(str, range(a, b + 1))) for a, b in pairs
    )
