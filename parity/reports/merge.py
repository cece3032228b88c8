"""Joining the records of a run that was split into shards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce

from parity.errors import InputError
from parity.reports.record import Machine, Record


def merge(records: Sequence[Record]) -> Record:
    """One record. It is partial if any part is, or if a shard is missing."""
    results = [result for record in records for result in record.results]
    for name, times in Counter(result.name for result in results).most_common(1):
        if times > 1:
            raise InputError(f"{name} is in more than one record; compare runs with parity diff")
    shards = {record.shard for record in records if record.shard}
    totals = {total for _, total in shards}
    if len(totals) > 1:
        raise InputError(f"the records are from different splits: into {sorted(totals)} shards")
    missing = [
        f"shard {number}/{total} is missing"
        for total in totals
        for number in range(1, total + 1)
        if (number, total) not in shards
    ]
    seeds, profiles = {r.seed for r in records}, {r.profile for r in records}
    return Record.of(
        results,
        reduce(Machine.merged, (record.environment for record in records)),
        created=max(record.created for record in records),
        seconds=max(record.seconds for record in records),
        seed=seeds.pop() if len(seeds) == 1 else None,
        profile=profiles.pop() if len(profiles) == 1 else None,
        partial=bool(missing) or any(record.partial for record in records),
        problems=tuple(dict.fromkeys([*(p for r in records for p in r.problems), *missing])),
    )
