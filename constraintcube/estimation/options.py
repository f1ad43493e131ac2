"""The arguments of ``solve``, checked."""

from dataclasses import dataclass
from typing import Any

from ..conflicts.reconcile import read_norm
from ..errors import InputError, check_flags, suggestion
from ..solving.program import Kind

METHODS = ("auto", "least_squares", "max_entropy", "cross_entropy")


@dataclass(frozen=True, eq=False)
class SolveOptions:
    """The method of an estimate. ``Model.solve`` describes each field."""

    method: str = "auto"
    prior: Any = None
    normalize: bool = False
    scale: str | None = None
    reconcile: Any = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(
                f"There is no method {self.method!r}. {suggestion(self.method, METHODS)}"
            )
        read_norm(self.reconcile)
        check_flags(normalize=self.normalize)
        if self.method == "max_entropy" and self.prior is not None:
            raise InputError("max_entropy takes no prior. Use cross_entropy with normalize=True.")
        if self.normalize and self.method == "least_squares":
            raise InputError("normalize=True goes with cross_entropy, not least_squares.")
        if self.scale is not None and (self.scale, self.method) != ("prior", "least_squares"):
            raise InputError("The only scale is 'prior', and it goes with least_squares.")

    @property
    def kind(self) -> Kind:
        """The class of the main problem."""
        return Kind.SQUARES if self.method == "least_squares" else Kind.ENTROPY

    @property
    def normalised(self) -> bool:
        """Whether shares are compared, rather than amounts."""
        return self.normalize or self.method == "max_entropy"

    @property
    def relative(self) -> bool:
        """Whether the distance is relative to the prior, so that a zero there cannot move."""
        return self.method != "least_squares" or self.scale is not None
