"""The arguments of ``solve``, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..conflicts.reconcile import read_norm
from ..cube.inputs import as_names
from ..errors import InputError, check_flags, suggestion
from ..priors import PRIORS
from ..solving.program import Kind

METHODS = ("auto", "least_squares", "max_entropy", "cross_entropy", "denton")
CRITERIA = ("proportional", "additive")


@dataclass(frozen=True, eq=False)
class SolveOptions:
    """The method of an estimate. ``Model.solve`` describes each field."""

    method: str = "auto"
    prior: Any = None
    normalize: bool = False
    scale: str | None = None
    reconcile: Any = False
    along: Any = None
    criterion: str | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"There is no method {self.method!r}. {suggestion(self.method, METHODS)}"
            )
        read_norm(self.reconcile)
        check_flags(normalize=self.normalize)
        if self.method == "max_entropy" and self.prior is not None:
            raise InputError("max_entropy takes no prior. Use cross_entropy with normalize=True.")
        if self.normalize and self.kind is Kind.SQUARES:
            raise InputError(f"normalize=True goes with cross_entropy, not {self.method}.")
        if self.scale is not None and (self.scale, self.method) != ("prior", "least_squares"):
            raise InputError("The only scale is 'prior', and it goes with least_squares.")
        if self.method == "denton":
            self._check_denton()
        elif self.along is not None or self.criterion is not None:
            raise InputError("along= and criterion= go with the method 'denton'.")

    def _check_denton(self) -> None:
        if self.criterion not in (None, *CRITERIA):
            raise InputError(
                f"There is no criterion {self.criterion!r}. {suggestion(self.criterion, CRITERIA)}"
            )
        if len(set(self.periods)) < len(self.periods):
            raise InputError(f"along names a dimension twice: {self.along!r}.")
        for prior in self.prior.values() if isinstance(self.prior, Mapping) else [self.prior]:
            if isinstance(prior, str) and prior in PRIORS:
                raise InputError(
                    f"denton takes an indicator as its prior, a column or a Series, not {prior!r}. "
                    "With no prior it gives the smoothest path."
                )

    @property
    def periods(self) -> tuple[str, ...]:
        """The dimensions that ``along`` names."""
        return () if self.along is None else as_names(self.along)

    @property
    def kind(self) -> Kind:
        """The class of the main problem."""
        return Kind.SQUARES if self.method in ("least_squares", "denton") else Kind.ENTROPY

    @property
    def normalised(self) -> bool:
        """Whether shares are compared, rather than amounts."""
        return self.normalize or self.method == "max_entropy"

    @property
    def relative(self) -> bool:
        """Whether the distance is relative to the prior, so that a zero there cannot move."""
        return self.kind is Kind.ENTROPY or self.scale is not None
