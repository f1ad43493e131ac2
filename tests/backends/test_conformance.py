"""The conformance suite that ships in the package, on every installed backend."""

from constraintcube.solving.conformance import *  # noqa: F403
