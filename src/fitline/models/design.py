"""A list of terms → a linear model on centred and scaled columns.

Powers of a column far from zero are nearly collinear, so each column is centred first wherever the
terms can absorb the shift, and scaled by a power of two. The user's coefficients follow from the
binomial theorem. Predictions come from the centred form, which stays accurate where they do not.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fitline import limits
from fitline.errors import FormulaError
from fitline.formula.bound import Factor, Formula, Term
from fitline.formula.expression import ONE, ZERO, Expr, column, node, number, parameter, setting, total
from fitline.kernels.rows import Spread
from fitline.models.encoding import Variable
from fitline.models.model import Model, Predictor

INTERCEPT = "Intercept"
_NO_SLOT = -1e12  # stays negative whatever is added to it
_LARGEST_DENSE_MAP = 200

Coded = tuple[Term, dict[str, int]]  # with the first level of each category that has a coefficient


class Piece(NamedTuple):
    """A term as the model holds it: a product of powers, for each combination of some levels."""

    powers: tuple[tuple[int, int], ...]  # (index of a base, its power)
    categories: tuple[tuple[str, int], ...]  # (column, its first level with a coefficient)


class Design:
    """The coefficients that a list of terms needs, given the kinds of its columns."""

    def __init__(
        self,
        formula: Formula,
        variables: Sequence[Variable],
        classes: tuple[Any, ...],
        apart: frozenset[str] | None,
    ) -> None:
        """`apart` names coefficients that centring must not mix with others; None is all of them."""
        self.apart = apart
        self.variables = {variable.name: variable for variable in variables}
        self.bases: dict[Expr, str] = {}  # what is raised to powers, with its label
        self.pieces: dict[Piece, list[str]] = {}  # with the names of its coefficients, in the user's order
        self._add_terms(formula, max(len(classes) - 1, 1))
        if not self.pieces:
            raise FormulaError("There is nothing to fit: the formula has no coefficient.")
        self.labels = [name for names in self.pieces.values() for name in names]
        prefixes = [f"{label}:" for label in classes[1:]] if len(classes) > 2 else [""]
        self.names = tuple(prefix + label for prefix in prefixes for label in self.labels)
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise FormulaError(f'Two coefficients would both be named "{twice}". Rename that column.')

        # Categories come first, the largest leading, so that the curvature starts with a diagonal block.
        self.ordered = sorted(
            self.pieces, key=lambda piece: -len(self.pieces[piece]) * bool(piece.categories)
        )
        self.starts = self._offsets(self.ordered)
        self.centred = self._centrable(apart, prefixes)
        self.predictor = self._predictor(formula, len(prefixes))
        self._plan_map(len(prefixes))

    def _offsets(self, pieces: Sequence[Piece]) -> dict[Piece, int]:
        sizes = (len(self.pieces[piece]) for piece in pieces)
        return dict(zip(pieces, itertools.accumulate(sizes, initial=0), strict=False))

    def _coded(self, terms: list[Term]) -> list[Coded]:
        """A category loses its first level where another term spans the rest of its own, as in R.

        Only a term with the same numeric factors can do that. As in patsy, a term that overlaps the others
        in any other way is split, as g:h is beside an intercept, so that no column is redundant.
        """
        categories = [[factor.base.value for factor in term if self._is_category(factor)] for term in terms]
        spanned: dict[frozenset[Factor], set[frozenset[str]]] = {}
        codings = {}
        for k in sorted(range(len(terms)), key=lambda k: len(categories[k])):
            if 2 ** len(categories[k]) > limits.COEFFICIENTS:
                raise _too_many_coefficients()
            numeric = frozenset(factor for factor in terms[k] if not self._is_category(factor))
            codings[k] = _codings(categories[k], spanned.setdefault(numeric, set()))
        return [
            (tuple(f for f in term if not self._is_category(f) or f.base.value in firsts), firsts)
            for k, term in enumerate(terms)
            for firsts in codings[k]
        ]

    def _add_terms(self, formula: Formula, scores: int) -> None:
        terms = [()] * formula.intercept + [part for term in formula.terms for part in self._unblocked(term)]
        index: dict[Expr, int] = {}
        count = 0
        for term, firsts in self._coded(terms):
            count += scores * math.prod(
                len(self.variables[name].levels) - first for name, first in firsts.items()
            )
            if count > limits.COEFFICIENTS:
                raise _too_many_coefficients()
            numeric = [factor for factor in term if not self._is_category(factor)]
            self.bases |= {factor.base: factor.label for factor in numeric}
            powers = sorted((index.setdefault(factor.base, len(index)), factor.power) for factor in numeric)
            piece = Piece(
                tuple(powers),
                tuple(sorted(firsts.items(), key=lambda item: list(self.variables).index(item[0]))),
            )
            if names := self._names(term, piece):
                self.pieces[piece] = names

    def _unblocked(self, term: Term) -> Iterator[Term]:
        choices = []
        for factor in term:
            variable = self.variables[factor.base.value] if factor.base.op == "column" else None
            members = variable.members if variable and variable.kind == "block" else ()
            choices.append([Factor(column(name), name, factor.power) for name in members] or [factor])
        return itertools.islice(itertools.product(*choices), limits.COEFFICIENTS + 1)

    def _is_category(self, factor: Factor) -> bool:
        variable = self.variables.get(factor.base.value) if factor.base.op == "column" else None
        if variable is None or variable.kind != "category":
            return False
        if factor.power != 1:
            raise FormulaError(f"{factor.label} is a category, so it has no powers.")
        return True

    def _names(self, term: Term, piece: Piece) -> list[str]:
        """One for each combination of levels, the first category varying fastest."""
        names = []
        columns = [name for name, _ in reversed(piece.categories)]
        choices = [self.variables[name].levels[first:] for name, first in reversed(piece.categories)]
        for combination in itertools.product(*choices):
            levels = dict(zip(columns, combination, strict=True))
            parts = [
                f"{factor.label}[{levels[factor.base.value]}]"
                if factor.base.value in levels
                else factor.label + (f"^{factor.power}" if factor.power > 1 else "")
                for factor in term
            ]
            names.append(":".join(parts) or INTERCEPT)
        return names

    def _centrable(self, apart: frozenset[str] | None, prefixes: list[str]) -> list[bool]:
        """A base can be centred if each term that holds it also comes with one power less."""
        centred = [apart is not None] * len(self.bases)
        for piece in self.pieces if apart is not None else ():
            for base, _ in piece.powers:
                lowered = self.pieces.get(_with_powers(piece, [p - (b == base) for b, p in piece.powers]))
                if lowered is None or (
                    apart and any(p + name in apart for p in prefixes for name in lowered)
                ):
                    centred[base] = False
        return centred

    def _predictor(self, formula: Formula, scores: int) -> Predictor:
        centres = [setting(f"centre {k}") for k in range(len(self.bases))]
        scales = [setting(f"scale {k}") for k in range(len(self.bases))]
        standard = [
            (base - centre) * scale for base, centre, scale in zip(self.bases, centres, scales, strict=True)
        ]
        products = {
            piece: math.prod((standard[base] ** power for base, power in piece.powers), start=ONE)
            for piece in self.ordered
        }
        slots = {piece: self._slot(piece) for piece in self.ordered if piece.categories}
        width = len(self.labels)
        parameters = tuple(parameter(str(k)) for k in range(width * scores))

        def score(first: int) -> Expr:
            return (formula.offset or ZERO) + total(
                (node("pick", slots[piece] + first) if piece in slots else parameters[first + start])
                * products[piece]
                for piece, start in self.starts.items()
            )

        return Predictor(
            tuple(score(k * width) for k in range(scores)),
            tuple(product for piece, product in products.items() if piece not in slots),
            tuple((slot, products[piece]) for piece, slot in slots.items()),
            parameters,
            (*centres, *scales),
        )

    def _slot(self, piece: Piece) -> Expr:
        slot, stride = number(self.starts[piece]), 1
        for name, first in piece.categories:
            code = column(name)
            slot += code.call("ge", first).call("where", (code - first) * stride, _NO_SLOT)
            stride *= len(self.variables[name].levels) - first
        return slot

    def _plan_map(self, scores: int) -> None:
        """List the entries of the map to the user's coefficients: multiplier · Π (-centre)^a · scale^b."""
        user_starts, width = self._offsets(list(self.pieces)), len(self.labels)
        depth = max(len(piece.powers) for piece in self.pieces)
        entries, factors = [], []
        for piece in self.pieces:
            kept = [range(0 if self.centred[base] else power, power + 1) for base, power in piece.powers]
            for left in itertools.product(*kept):
                pairs = list(zip(piece.powers, left, strict=True))
                row, col = user_starts[_with_powers(piece, left)], self.starts[piece]
                multiplier = math.prod(math.comb(power, k) for (_, power), k in pairs)
                entries.append((row, col, multiplier, len(self.pieces[piece])))
                factors.append(
                    [(base, power - k, power) for (base, power), k in pairs]
                    + [(0, 0, 0)] * (depth - len(pairs))
                )
        rows, cols, self._multipliers, counts = np.array(entries, dtype=float).T
        self._factors = np.array(factors, dtype=int).reshape(len(entries), depth, 3).transpose(2, 0, 1)
        entry = np.repeat(np.arange(len(entries)), counts.astype(int))
        within = np.concatenate([np.arange(count) for count in counts]) + width * np.arange(scores)[:, None]
        self._cells = tuple((start[entry] + within).astype(int).ravel() for start in (rows, cols))
        self._entry = np.tile(entry, scores)
        own = [self.starts[piece] + k for piece, names in self.pieces.items() for k in range(len(names))]
        self._places = (np.array(own) + width * np.arange(scores)[:, None]).ravel()

    @cached_property
    def factor_lists(self) -> np.ndarray:
        """For each piece, its bases, each as often as its power, then at least one -1."""
        lists = [[base for base, power in piece.powers for _ in range(power)] for piece in self.pieces]
        length = 1 + max(map(len, lists))
        return np.array([bases + [-1] * (length - len(bases)) for bases in lists], dtype=np.int64)

    def standardise(self, spreads: Mapping[Expr, Spread], constant: Collection[Expr]) -> np.ndarray:
        """The settings: each base's centre, then each one's scale, 0 for one that is `constant`."""
        centres, scales = [], []
        for base, centred in zip(self.bases, self.centred, strict=True):
            spread = spreads[base]
            flat = base in constant
            reach = spread.sd if centred and not flat and 0 < spread.sd < math.inf else spread.magnitude
            unit = 2.0 ** min(max(math.frexp(reach or 1.0)[1], -1000), 1000)
            # A round centre leaves short numbers exact, and reads well in an equation.
            centres.append(round(spread.mean, 1 - math.floor(math.log10(unit))) if centred else 0.0)
            scales.append(0.0 if flat and (centred or spread.low <= 0 <= spread.high) else 1 / unit)
        return np.array(centres + scales)

    def variances(self, spreads: Mapping[Expr, Spread], model: Model) -> np.ndarray | None:
        """Of each of the model's columns, if they are only the intercept and the bases themselves."""
        if any(piece.categories or sum(power for _, power in piece.powers) > 1 for piece in self.ordered):
            return None
        scales = model.settings[len(self.bases) :].tolist()
        own = [(spreads[base].sd * scale) ** 2 for base, scale in zip(self.bases, scales, strict=True)]
        by_piece = [own[piece.powers[0][0]] if piece.powers else 0.0 for piece in self.ordered]
        return np.array(by_piece * len(self.predictor.scores))

    def model(self, settings: np.ndarray) -> Model:
        base, centre_power, scale_power = self._factors
        centres, scales = settings.reshape(2, -1)
        scales = np.where(scales == 0, 1.0, scales)
        with np.errstate(over="ignore", invalid="ignore"):
            values = (
                (-centres * scales)[base] ** centre_power * scales[base] ** (scale_power - centre_power)
            ).prod(axis=1)
        size, cells = len(self.names), (self._multipliers * values)[self._entry]
        if size > _LARGEST_DENSE_MAP:
            from scipy.sparse import csr_array

            to_user = csr_array((cells, self._cells), shape=(size, size))
        else:
            to_user = np.zeros((size, size))
            to_user[self._cells] = cells
        return Model(self.predictor, self.names, settings, to_user, self._places)


def _too_many_coefficients() -> FormulaError:
    return FormulaError(f"The formula needs more than {limits.COEFFICIENTS:,} coefficients, the limit.")


def _codings(categories: list[str], spanned: set[frozenset[str]]) -> list[dict[str, int]]:
    """The interactions among `categories` that are not yet `spanned`, in few blocks. It adds them there."""
    subsets = (
        frozenset(names)
        for size in range(len(categories) + 1)
        for names in itertools.combinations(categories, size)
    )
    new = [subset for subset in subsets if subset not in spanned]
    spanned.update(new)
    blocks = dict.fromkeys(frozenset((name, 1) for name in subset) for subset in new)
    for name in reversed(categories):
        for block in list(blocks):
            # A category's contrasts, and the same block without it, make up all its levels.
            if (name, 1) in block and (rest := block - {(name, 1)}) in blocks:
                del blocks[block], blocks[rest]
                blocks[rest | {(name, 0)}] = None
    return sorted(map(dict, blocks), key=len)


def _with_powers(piece: Piece, powers: Sequence[int]) -> Piece:
    return piece._replace(
        powers=tuple((base, k) for (base, _), k in zip(piece.powers, powers, strict=True) if k)
    )


@lru_cache(maxsize=128)
def _cached_design(
    formula: Formula,
    variables: tuple[Variable, ...],
    classes: tuple[Any, ...],
    apart: frozenset[str] | None,
    kinds: Any,
) -> Design:
    return Design(formula, variables, classes, apart)


def design_for(
    formula: Formula, variables: tuple[Variable, ...], classes: tuple[Any, ...], apart: frozenset[str] | None
) -> Design:
    # 0, 0.0 and False are equal as keys, but name their coefficients differently.
    kinds = tuple(
        type(levels[0]).__name__
        for levels in (classes, *(variable.levels for variable in variables))
        if levels
    )
    return _cached_design(formula, variables, classes, apart, kinds)
