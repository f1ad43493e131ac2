"""The search for sets of columns that predict a target: a beam search, one size at a time."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from .counts import Dependency, Examples, at_most
from .encoding import Binning, Column

type Binnings = tuple[Binning, ...]
type Assess = Callable[[Binnings], Dependency]

BEAM = 40  # sets that grow by one more column; so every pair of up to 41 columns is tried
FINALISTS = 12  # sets of each size kept for their gain, and as many for beating their parts
SCREENING_WORK = 3_000_000  # sets x rows beyond which sets are first tried on a sample
FEWEST_SCREENING_ROWS = 20_000


def search(examples: Examples, max_size: int) -> list[Dependency]:
    """Every binning of every column, and the best larger sets among those that beat their parts."""
    assess = cache(examples.assess)
    columns = list(examples.rows.codes)
    singles = {column: [assess((binning,)) for binning in column.binnings] for column in columns}
    found = [single for column in columns for single in singles[column]]
    # A set with an exact part is not minimal, so exact sets do not grow.
    columns = [column for column in columns if not singles[column][0].exact]
    forms = {column: _forms(singles[column], examples.rows.count) for column in columns}
    places = {column: place for place, column in enumerate(columns)}
    columns.sort(key=lambda column: -max(single.gain for single in singles[column]))
    beam: list[frozenset[Column]] = [frozenset([column]) for column in columns[:BEAM]]
    for _ in range(1, min(max_size, len(columns))):
        exact = [_columns(each) for each in found if each.exact and len(each.binnings) > 1]
        grown = dict.fromkeys(old | {new} for old in beam for new in columns if new not in old)
        candidates = [
            _candidates([forms[column] for column in sorted(members, key=places.__getitem__)])
            for members in grown
            if not any(part <= members for part in exact)
        ]
        screen = _screen(examples, sum(map(len, candidates))) or assess
        margin = chance_gain(len(candidates))
        tried = [max(map(screen, binnings), key=_gain) for binnings in candidates]
        synergy = {each: _synergy(each, screen) for each in tried}
        tried.sort(key=lambda each: (synergy[each] <= margin, -each.gain))
        finalists = tried[:FINALISTS] + sorted(tried, key=lambda each: -synergy[each])[:FINALISTS]
        for finalist in dict.fromkeys(finalists):
            dependency = _rebinned(finalist, screen)
            if _synergy(dependency, screen) > 0:
                dependency = assess(dependency.binnings)
                if _synergy(dependency, assess) > margin:
                    found.append(dependency)
        beam = [_columns(each) for each in tried if each.coverage and not each.exact][:BEAM]
    return found


def chance_gain(tries: int) -> float:
    """A gain, in nats, that the luckiest of so many useless sets seldom reaches."""
    # With nothing to find, a likelihood ratio exceeds e^t with probability at most e^-t. A gain is
    # about twice its logarithm, since two rows that agree by luck each vouch for the other.
    return 2 * (1 + math.log(max(tries, 1)))


def informative(dependencies: Iterable[Dependency], examples: Examples) -> list[Dependency]:
    """Those that tell more about the target than chance would."""
    # A handful of rows cannot gain much, so a fair share of all there is to gain counts too.
    entropy = -examples.rows.count * float(examples.prior @ np.log(examples.prior))
    enough = min(chance_gain(len(examples.rows.codes)), entropy / 10)
    return [each for each in dependencies if each.gain > enough or (each.exact and each.gain > 0)]


def best_form(forms: Sequence[Dependency]) -> Dependency:
    """Of one set's forms, the first, unless another predicts clearly better and it is not exact."""
    best = max(forms, key=_gain)
    clearly = best.gain > forms[0].gain + chance_gain(len(forms))
    return best if clearly and not forms[0].exact else forms[0]


def _forms(singles: Sequence[Dependency], rows: int) -> tuple[Binning, Binning]:
    """The finest and a coarse binning of a column that leave room for a second column in a key."""
    plain, *binned = singles
    roomy = [single for single in binned if single.binnings[0].size ** 2 <= rows / 4] or binned[:1]
    coarse = best_form(roomy or [plain])
    return (plain if plain.repeats else coarse).binnings[0], coarse.binnings[0]


def _candidates(forms: Sequence[tuple[Binning, Binning]]) -> list[Binnings]:
    return list(dict.fromkeys(zip(*forms, strict=True)))


def _screen(examples: Examples, sets: int) -> Assess | None:
    """A cheaper test on a sample of the rows, where there are too many to try every set on all."""
    rows = max(FEWEST_SCREENING_ROWS, SCREENING_WORK // max(sets, 1))
    if examples.rows.count <= 1.5 * rows:
        return None
    return cache(examples.take(at_most(rows, examples.rows.count)).assess)


def _rebinned(dependency: Dependency, assess: Assess) -> Dependency:
    """Choose each column's bins again, now that it is known what the column is used with."""
    for place, current in enumerate(dependency.binnings):
        before, after = dependency.binnings[:place], dependency.binnings[place + 1 :]
        if not dependency.exact:
            dependency = best_form([assess((*before, v, *after)) for v in current.column.binnings])
    return dependency


def _synergy(dependency: Dependency, assess: Assess) -> float:
    """What a set gains beyond the best of its parts."""
    binnings = dependency.binnings
    parts: list[Binnings] = [(other,) for binning in binnings for other in binning.column.binnings]
    parts += [part for size in range(2, len(binnings)) for part in combinations(binnings, size)]
    return dependency.gain - max(0, *(assess(part).gain for part in parts))


def _columns(dependency: Dependency) -> frozenset[Column]:
    return frozenset(binning.column for binning in dependency.binnings)


def _gain(dependency: Dependency) -> float:
    return dependency.gain
