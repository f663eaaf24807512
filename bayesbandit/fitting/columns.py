"""How a user's data files spell things."""

from typing import Literal, Self

from pydantic import model_validator

from bayesbandit.core.settings import Label, Labels, Settings
from bayesbandit.core.table import label_key
from bayesbandit.core.table_files import fold_header


class Columns(Settings):
    """The `[columns]` table of a design."""

    id: Labels | None = None
    """One column or several. By default "id", where the file has it."""
    arm: Labels = ("arm",)
    """The labels of several columns are joined with "/" to name the arm."""
    outcome: Label = "outcome"
    time: Label = "time"
    status: Label = "status"
    event: Labels = ()
    non_event: Labels = ()
    missing: Labels = ()
    where: dict[Label, Labels] = {}
    recode: dict[Label, dict[Label, Label]] = {}
    """For a column of the arm, labels to read as others."""
    covariates: dict[Label, Label] = {}
    """The file's column for each covariate whose name differs."""
    labels: Labels = ()
    """Covariates whose numbers are labels."""
    sheet: Label | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.arm or self.id == ():
            raise ValueError("arm and id each need at least one column")
        if self.non_event and not self.event:
            raise ValueError("non_event needs event as well")
        if stray := [name for name in self.recode if fold_header(name) not in map(fold_header, self.arm)]:
            raise ValueError(f"recode is for a column of the arm, and {stray[0]!r} is not one")
        meanings: dict[str, str] = {}
        for meaning in ("event", "non_event", "missing"):
            for label in getattr(self, meaning):
                if meanings.setdefault(label_key(label), meaning) != meaning:
                    raise ValueError(f"{label!r} is under both {meanings[label_key(label)]} and {meaning}")
        return self
