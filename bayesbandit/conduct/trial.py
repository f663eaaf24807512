"""A real trial, kept in a ledger."""

import os
import threading
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bayesbandit.conduct import ledger
from bayesbandit.conduct.enrolment import (
    Applicant,
    Desk,
    Enrolment,
    latest_covariates,
    read_covariates,
)
from bayesbandit.conduct.history import History
from bayesbandit.conduct.ledger import Body, Ledger, Pages
from bayesbandit.conduct.protocol import DESIGN_KINDS, STATE_KINDS, Protocol, stored_protocol
from bayesbandit.conduct.schedule import as_moment
from bayesbandit.conduct.status import Status, status_of
from bayesbandit.conduct.typed import TypedRow, typed_id, typed_reason
from bayesbandit.core.errors import InputError
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.table import TableSource

if TYPE_CHECKING:
    import pandas as pd

    from bayesbandit.conduct.audit import Verification
    from bayesbandit.conduct.conclusions import Conclusions
    from bayesbandit.conduct.outcomes import Recorded
    from bayesbandit.trial.analysis import Analysis
    from bayesbandit.trial.design import Design, DesignSource


class Trial:
    """`Trial.start(design, path)` makes a ledger, and `Trial(path)` opens one.

    Whatever a method returns is on disk by then, and a method that raises has changed nothing. Several
    processes may use one ledger at once. Methods import what they need, so that enrolment waits for little.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._ledger, self._history, self._lock = Ledger(self.path), History(self.path), threading.RLock()
        self._protocols: dict[str, Protocol] = {}
        with self._ledger.reading() as pages:
            self.rehearsal = bool(pages.last("start").body["rehearsal"])

    @classmethod
    def start(
        cls,
        design: "DesignSource",
        path: str | os.PathLike[str],
        *,
        seed: int | None = None,
        replicate: int = 0,
        opened: str | date | None = None,
    ) -> Self:
        """A seed makes a rehearsal, with the random numbers of that simulation's trial number `replicate`.

        Looks by time count from `opened`, which is now by default.
        """
        from bayesbandit.conduct.looks import first_state
        from bayesbandit.core.checks import check_count

        if seed is None and replicate:
            raise InputError("A replicate is one trial of a seeded simulation, so it needs a seed.")
        replicate, place = check_count("replicate", replicate, 2**62, 0), Path(path).resolve()
        stored = stored_protocol(design, place)
        start = {
            "protocol": stored,
            "state": first_state(Protocol(stored, place).design),
            "rehearsal": None if seed is None else {"seed": resolve_seed(seed), "replicate": replicate},
            "opened": (ledger.now() if opened is None else as_moment(opened)).isoformat(),
            "release": _release(),
        }
        Ledger.create(Path(path), start)
        return cls(path)

    def __repr__(self) -> str:
        return f"Trial({str(self.path)!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)

    @property
    def design(self) -> "Design":
        """As last amended, without its scenarios."""
        return self._current_protocol().as_written

    def enrol(
        self,
        id: object,
        covariates: Mapping[str, object] | None = None,
        *,
        basket: str | None = None,
        **more: object,
    ) -> Enrolment:
        """Assign a participant, whose strata and covariates are given by name. An id keeps its first arm."""
        participant, values = typed_id(id), {**(covariates or {}), **more}
        with self._ledger.writing() as pages:
            protocol = self._protocol(pages)
            row = TypedRow.of(participant, values, protocol.stored["decimal"])
            like = latest_covariates(pages) if "either" in protocol.covariates.values() else {}
            [read] = read_covariates(row, {name: name for name in values}, protocol, like)
            return Desk(pages, protocol).enrol(Applicant(participant, read, basket))

    def enrol_many(self, participants: "TableSource | Iterable[object]") -> list[Enrolment]:
        """Assign a list of ids, or a table's rows, in order: all of them or none."""
        source: Any = participants
        if isinstance(source, Iterable) and not (
            isinstance(source, str | Mapping) or hasattr(source, "columns")
        ):
            source = list(source)
            if not any(isinstance(row, Mapping) for row in source):
                with self._ledger.writing() as pages:
                    desk = Desk(pages, self._protocol(pages))
                    return [desk.enrol(Applicant(typed_id(given), {})) for given in source]
        from bayesbandit.conduct.lists import applicants_in, list_table

        table = list_table(source, self._current_protocol())
        with self._ledger.writing() as pages:
            protocol = self._protocol(pages)
            return list(map(Desk(pages, protocol).enrol, applicants_in(table, protocol, pages)))

    def record(self, id: object, outcome: object, status: object = None) -> "Recorded":
        """One outcome, spelled as the design's `[columns]` say. A survival time comes with its status."""
        from bayesbandit.conduct import outcomes

        participant = typed_id(id)
        with self._ledger.writing() as pages:
            design = self._protocol(pages).design
            row = outcomes.typed_outcome(design, participant, outcome, status)
            if (done := outcomes.record(pages, design, row, [participant])).blank:
                raise InputError(
                    f"{outcome!r} stands for a missing outcome. If none will come, withdraw {participant!r}."
                )
            return done

    def record_many(self, outcomes: TableSource) -> "Recorded":
        """A CSV or xlsx export, or a data frame: all of it or none. What is known already changes nothing."""
        from bayesbandit.conduct.lists import id_columns, ids_in
        from bayesbandit.conduct.outcomes import record
        from bayesbandit.fitting.observations import outcome_columns, selected_table

        design = self._current_protocol().design
        wanted = [
            *id_columns(design.columns),
            *outcome_columns(design.columns, design.outcome.kind == "survival"),
        ]
        table = selected_table(outcomes, design.columns, wanted)
        ids = ids_in(table, design.columns)
        with self._ledger.writing() as pages:
            return record(pages, self._protocol(pages).design, table, ids)

    def correct(
        self,
        id: object,
        outcome: object = None,
        status: object = None,
        *,
        covariates: Mapping[str, object] | None = None,
        reason: str,
    ) -> None:
        """Replace an outcome or covariates from now on; the outcome "NA" removes it. Past looks and the arm stand."""
        from bayesbandit.conduct import outcomes

        participant, reason = typed_id(id), typed_reason(reason)
        with self._ledger.writing() as pages:
            protocol, row = self._protocol(pages), None
            if outcome is not None or status is not None:
                if outcome is None:
                    raise InputError("Give the time as well as the status.")
                row = outcomes.typed_outcome(protocol.design, participant, outcome, status)
            outcomes.correct(pages, protocol, participant, row, covariates or {}, reason)

    def withdraw(self, *ids: object, reason: str, exclude_data: bool = False) -> int:
        """Stop waiting for these participants' outcomes, and give how many were not withdrawn already.

        An outcome that is known, or still comes, is analysed unless `exclude_data` is set.
        """
        from bayesbandit.conduct.outcomes import withdraw

        reason = typed_reason(reason)
        with self._ledger.writing() as pages:
            return sum([withdraw(pages, typed_id(given), reason, exclude_data) for given in ids])

    def look(
        self, *, final: bool = False, reason: str | None = None, time: float | None = None
    ) -> "Analysis":
        """Take the look that is due. Its decision and shares hold from then on.

        `final`, with a reason, takes the last look before it is due. In a rehearsal, `time` stands in for the clock.
        """
        from bayesbandit.conduct.looks import next_look

        if reason is not None and not final:
            raise InputError("A look takes a reason only where it is made final before it is due.")
        if time is not None and not (self.rehearsal and 0 <= time < float("inf")):
            raise InputError(
                "Only a rehearsal may state the time, from 0 up. A real trial goes by the clock."
            )
        # A fit can take minutes, so the ledger is not locked, and others may enrol meanwhile.
        with self._lock:
            standing = self.history().milestones[-1]
            body, look = next_look(self._history, typed_reason(reason) if final else None, time)
        self._append_after(standing.number, "look", body | {"release": _release()})
        return look

    def amend(self, design: "DesignSource", *, reason: str) -> None:
        """Go on under a changed design, or changed files of code. Shares change at the next look."""
        from bayesbandit.conduct.committee import amended_state

        reason, stored = typed_reason(reason), stored_protocol(design, self.path)
        new = Protocol(stored, self.path).design
        with self._lock:
            if stored == self.history().protocol.stored:
                raise InputError(
                    "The design and its files are as the ledger has them, so there is nothing to amend."
                )
            with self._ledger.writing() as pages:
                self._history.catch_up(pages)
                pages.append(
                    "amendment",
                    {"reason": reason, "protocol": stored, "state": amended_state(self._history, new)},
                )

    def override(
        self,
        *,
        reason: str,
        stop: bool = False,
        select: str | None = None,
        resume: bool = False,
        keep: Iterable[str] = (),
        drop: Iterable[str] = (),
    ) -> None:
        """A committee's choice against the design's recommendation.

        `resume` sets aside all that the last look decided, `keep` brings arms back and `drop` closes them.
        """
        from bayesbandit.conduct.committee import overridden_state

        arms = {name: [v] if isinstance(v, str) else list(v) for name, v in (("keep", keep), ("drop", drop))}
        choice, reason = {"stop": stop, "select": select, "resume": resume, **arms}, typed_reason(reason)
        with self._lock:
            history = self.history()
            standing, state = history.milestones[-1], overridden_state(history, choice)
        self._append_after(standing.number, "override", {"reason": reason, "choice": choice, "state": state})

    def status(self) -> Status:
        """Pooled counts and what is due: no shares, and nothing by arm."""
        with self._ledger.reading() as pages:
            return status_of(pages, self._protocol(pages))

    def verify(self, digest: str | None = None, *, refit: bool = False) -> "Verification":
        """Check the chain and replay every assignment and decision, or raise `LedgerError`.

        An earlier `digest` must be in the chain. `refit` fits sampled models again, and so runs their code.
        """
        from bayesbandit.conduct.audit import verify

        return verify(self._ledger, digest, refit)

    def conclusions(self, *, replicates: int | None = None, seed: int = 0) -> "Conclusions":
        """The posterior of all the data, and beside it the inferences that allow for adaptive allocation."""
        from bayesbandit.conduct.conclusions import conclude

        with self._lock:
            return conclude(self.history(), replicates, seed)

    def participants(self) -> "pd.DataFrame":
        """One row a participant, with the arm and the outcome: it is not blind."""
        import pandas as pd

        from bayesbandit.conduct.export import participant_rows

        with self._lock:
            header, *rows = participant_rows(self.history())
        return pd.DataFrame(rows, columns=header)

    def export(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Everything as .xlsx or .jsonl, or the participants as .csv. `force` replaces a file."""
        from bayesbandit.conduct.export import check_output, export

        check_output(Path(path), force)
        with self._lock, self._ledger.reading() as pages:
            self._history.catch_up(pages)
            export(self._history, pages.since(), Path(path))

    def history(self) -> History:
        """All that the ledger holds, with its chain checked."""
        with self._lock, self._ledger.reading() as pages:
            self._history.catch_up(pages)
        return self._history

    def _append_after(self, standing: int, kind: str, body: Body) -> None:
        with self._ledger.writing() as pages:
            if (last := pages.last(*STATE_KINDS)).number != standing:
                raise InputError(
                    f"Someone else's {last.kind} was recorded meanwhile, so this {kind} was not."
                )
            pages.append(kind, body)

    def _current_protocol(self) -> Protocol:
        with self._ledger.reading() as pages:
            return self._protocol(pages)

    def _protocol(self, pages: Pages) -> Protocol:
        entry = pages.last(*DESIGN_KINDS)
        if entry.digest not in self._protocols:
            self._protocols[entry.digest] = Protocol(entry.body["protocol"], self.path)
        return self._protocols[entry.digest]


def _release() -> str:
    from importlib import metadata

    return metadata.version("bayesbandit")
