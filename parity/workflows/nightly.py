"""A night's run, and the history that it is judged against and added to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from filelock import FileLock, Timeout

from parity.documents.text import write_text
from parity.errors import InputError
from parity.reports import html, markdown
from parity.reports.diff import Diff, diff
from parity.reports.record import Record, load_history, load_record
from parity.results.retry import Retry
from parity.workflows.launch import run_suite


@dataclass(frozen=True)
class Night:
    """What came of one night."""

    record: Record
    diff: Diff | None
    """Against the baseline, if there was one."""
    accepted: bool
    """Whether it has become the baseline."""

    @property
    def failed(self) -> bool:
        """Whether the run failed, or regressed from the baseline."""
        return self.record.failed or (self.diff is not None and self.diff.regressed)


class History:
    """A folder with every night's record, the baseline, and the draws that have ever failed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "runs"
        self.baseline = folder / "baseline.json"
        self.failures = folder / "failures.json"
        self.page = folder / "report.html"
        self.summary = folder / "summary.md"

    def night(self, arguments: Sequence[str] = (), *, require: str = "tensorrt") -> Night:
        """Run the nightly profile, compare it with the baseline, and write the reports."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / ".lock", timeout=0):
                return self._night([*arguments, f"--parity-require={require}"])
        except Timeout:
            raise InputError(f"another nightly run is using {self.folder}") from None

    def _night(self, arguments: Sequence[str]) -> Night:
        baseline = load_record(self.baseline) if self.baseline.exists() else None
        retry = Retry.load(self.failures) if self.failures.exists() else Retry()
        for report in (self.page, self.summary):
            report.unlink(missing_ok=True)  # last night's must not pass for tonight's
        path = self.runs / f"{datetime.now(timezone.utc):%Y-%m-%dT%H-%M-%S.%f}.json"
        record = run_suite(path, ["--parity-profile=nightly", *arguments], retry=retry)
        retry.with_failures(record.results).save(self.failures)

        changes = diff(baseline, record) if baseline else None
        # Drift fails nothing, but a baseline that followed it would let results creep unseen.
        moved = changes is not None and (changes.regressed or bool(changes.of_kind("drifted")))
        accepted = not (record.failed or moved)
        if accepted:
            record.save(self.baseline)
        history = load_history(self.runs, strict=False)
        write_text(self.page, html.page(record, diff=changes, history=history))
        parts = [markdown.diff_markdown(changes)] if changes else []
        parts += [markdown.run_markdown(record)] if record.failed or not changes else []
        write_text(self.summary, "".join(parts))
        return Night(record, changes, accepted)

    def accept(self, run: Path | None = None) -> Path:
        """Make a run the baseline, by default the latest, whatever its results."""
        run = run or max(self.runs.glob("*.json"), default=None)
        if run is None:
            raise InputError(f"there is no run in {self.runs} to accept")
        record = load_record(run)
        if record.partial:
            raise InputError(f"{run} is partial, so it cannot be a baseline")
        record.save(self.baseline)
        return run
