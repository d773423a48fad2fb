"""Processes that each keep a cluster, and run one task after another on it."""

from __future__ import annotations

import multiprocessing
import queue
import shutil
import signal
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from faults.servers import Violation
from harness.libpq import DatabaseError
from harness.suites import keep_logs

from .load import ACKNOWLEDGED, Load
from .plan import Case, Recording
from .relay import Message
from .servers import Cluster, Template
from .trial import Missed, Trial

ATTEMPTS = 4

Task = Recording | Case


@dataclass
class Report:
    task: Task
    seconds: float = 0
    failure: str = ""
    summary: str = ""
    messages: list[Message] = field(default_factory=list)


class Job:
    def __init__(self, template: Template, folder: Path, results: Path) -> None:
        self.template = template
        self.folder = folder
        self.results = results
        self.load: Load | None = None

    def discard_cluster(self) -> None:
        if self.load:
            self.load.cluster.stop()
            self.load.close()
            shutil.rmtree(self.folder)
        self.load = None

    def attempt(self, report: Report) -> None:
        task = report.task
        if not self.load or self.load.cluster.has_etcd != task.has_etcd:
            self.discard_cluster()
            self.load = Load(Cluster(self.template, self.folder, task.has_etcd))
            self.load.cluster.start()
        trial = Trial(self.load, task.operation)
        if isinstance(task, Case):
            verdict = trial.run(partial(trial.strike, task))
            deleted = "parent deleted" if ACKNOWLEDGED in trial.ledger.deletions else ""
            report.summary = ", ".join(filter(None, [trial.outcome, deleted, verdict]))
        else:
            trial.run(lambda: report.messages.extend(trial.record()))

    def run(self, task: Task) -> Report:
        report = Report(task)
        start = time.monotonic()
        for _ in range(ATTEMPTS):
            try:
                self.attempt(report)
                report.failure = ""
            except Missed as error:
                report.failure = f"missed its moment {ATTEMPTS} times: {error}"
                continue
            except (Violation, DatabaseError) as error:
                report.failure = str(error)
            except Exception:
                report.failure = traceback.format_exc()
            break
        if report.failure and self.load:
            name = str(task).replace("/", ".")
            keep_logs(self.load.cluster.logs(), self.results / f"sweep_test.{name}")
            self.discard_cluster()
        report.seconds = time.monotonic() - start
        return report

    def serve(
        self, tasks: multiprocessing.Queue[Task], reports: multiprocessing.Queue[Report]
    ) -> None:
        """Until SIGTERM."""
        try:
            with suppress(KeyboardInterrupt):
                while True:
                    reports.put(self.run(tasks.get()))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if self.load:
                self.load.cluster.stop()


class Jobs:
    def __init__(self, count: int, template: Template, folder: Path, results: Path) -> None:
        context = multiprocessing.get_context("fork")
        self.tasks: multiprocessing.Queue[Task] = context.Queue()
        self.reports: multiprocessing.Queue[Report] = context.Queue()
        jobs = [Job(template, folder / f"job{number}", results) for number in range(count)]
        queues = (self.tasks, self.reports)
        self.processes = [context.Process(target=job.serve, args=queues) for job in jobs]
        for process in self.processes:
            process.start()

    def close(self) -> None:
        self.tasks.cancel_join_thread()
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.join()

    def run(self, tasks: Sequence[Task]) -> Iterator[Report]:
        for task in tasks:
            self.tasks.put(task)
        for _ in tasks:
            yield self.next_report()

    def next_report(self) -> Report:
        while all(process.is_alive() for process in self.processes):
            with suppress(queue.Empty):
                return self.reports.get(timeout=1)
        raise RuntimeError("a job has ended")
