"""Decides, job by job, whether a solve is still worth running, and records those that are."""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import count

from sdopt.bench.catalogue import Instance
from sdopt.bench.curves import CurveJournal, ladder
from sdopt.bench.job import Job, Row
from sdopt.bench.launcher import Outcome
from sdopt.bench.results import NO_OPTIMUM, Journal, key_of

_REPEATED_BELOW = 0.1  # of the time limit; in a longer solve the noise matters little


@dataclass
class Dispatcher:
    """A run under way. `total` is the number of jobs, if progress is to be shown."""

    subjects: dict[str, Instance]
    repeats: int
    execute: Callable[[Job], Outcome]
    journal: Journal
    total: int | None
    ended: bool = False
    _numbers: "count[int]" = field(default_factory=lambda: count(1))

    def settle(self, first: Job) -> None:
        """Run a job's repeats, except those that are recorded or that would tell nothing."""
        number = next(self._numbers)
        for repeat in range(1, self.repeats + 1):
            job = replace(first, repeat=repeat)
            row = self.journal.rows.get(key_of(asdict(job)))
            if row is None or row["status"] == "skipped":  # the solver may be there by now
                row = self._fresh_row(job, row, number)
            is_settled = row["status"] in ("solved", *NO_OPTIMUM)
            if not is_settled or row["time"] > _REPEATED_BELOW * job.time_limit:
                return

    def worth_tracing(self, plan: list[Job]) -> Iterable[Job]:
        """For each instance and solver, the tightest job that ended with a certificate."""
        tightest = {}
        for job in plan:
            row = self.journal.rows.get(key_of(asdict(job)), {})
            if row.get("certified") and row["gap"] < math.inf:
                tightest[job.instance, job.solver] = job
        return tightest.values()

    def trace(self, job: Job, traced: CurveJournal) -> None:
        """Record the job's curve, unless that is done."""
        row = self.journal.rows[key_of(asdict(job))]
        if row in traced or not (limits := ladder(row["iterations"])):
            return
        points = self.execute(replace(job, ladder=limits))[0].get("curve", [])
        if not self.ended:
            traced.add(row, points)
            if self.total:
                print(f"[curve] {job.instance} {job.solver}", file=sys.stderr, flush=True)

    def _fresh_row(self, job: Job, earlier: Row | None, number: int) -> Row:
        subject = self.subjects[job.instance]
        measured, machine = self._foregone(job, subject) or self.execute(job)
        row = asdict(job) | measured
        row |= {"kind": subject.kind, "series": subject.series, "size": subject.size}
        row["machine"] = machine.get("machine")
        row["finished"] = datetime.now(UTC).isoformat(timespec="seconds")
        # A solve that the end of the run cut short has not crashed.
        if not self.ended and not (earlier and row["status"] == "skipped"):
            self.journal.add(row, machine)
            if self.total and job.repeat == 1:
                print(f"[{number}/{self.total}] {_progress(row)}", file=sys.stderr, flush=True)
        return row

    def _foregone(self, job: Job, subject: Instance) -> Outcome | None:
        """The row of a solve that is no easier than one which ran out of time or memory."""
        for row in self.journal.rows.values():
            if (
                row["status"] in ("timeout", "memory")
                and (row["solver"], row["form"]) == (job.solver, job.form)
                and row["series"] == subject.series
                and row["size"] <= subject.size
                and row["tolerance"] >= job.tolerance
            ):
                lacking = "time" if row["status"] == "timeout" else "memory"
                cause = f"Ran out of {lacking} on {row['instance']} at {row['tolerance']:g}."
                return {"status": "abandoned", "message": cause}, {}
        return None


def _progress(row: Row) -> str:
    line = f"{row['instance']} {row['solver']} {row['form']} {row['tolerance']:g}: {row['status']}"
    if row.get("time") is not None:
        return f"{line}, {row['time']:.3g} s, gap {row['gap']:.0e}"
    return f"{line}. {' '.join((row.get('message') or '').split())}"
