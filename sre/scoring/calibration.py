"""From the scores of one or more parts to one log likelihood ratio (MITLL 4.5).

Each part is calibrated on its score and the quality measures, and the parts are then fused.
"""

import logging
import math
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from sre.core.errors import SreError
from sre.core.model import Array, Model, Settings
from sre.core.parallel import blocks, parallel_each
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.driver import model_cuts, test_cuts
from sre.scoring.logistic import Fusion, Logistic, Mlp, fit_fusion, fit_logistic, fit_mlp
from sre.scoring.measures import Measure, Side, encode_side, train_measures, trial_conditions

log = logging.getLogger(__name__)

BLOCK = 1 << 15
MOST_TRIALS = 250_000  # of each class, in a fit
ENOUGH_SPEECH = 2.0  # seconds
SHORTEST_WORD = 0.3  # less is a cut without a voice, and no sign that short cuts are usual
HIDDEN_SIDES = (0.84, 0.04, 0.04, 0.08)  # shares of neither, the model, the test and both
UNFUSED = Fusion(np.ones(1, np.float32), 0.0)

Method = Literal["logistic", "mlp"]


class CalibrationSettings(Settings, frozen=True, kw_only=True):
    method: Literal["logistic", "mlp", "none"] | tuple[Method, ...] = "logistic"  # or one a part
    measures: tuple[str, ...] = ("duration", "snr", "reverberation", "cuts")
    estimated: tuple[str, ...] = ("gender", "language")  # measures told from the vector, not read
    prior: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.1  # of targets, in the fit
    penalty: Annotated[float, msgspec.Meta(ge=0)] = 1e-3  # on the weights of the measures
    folds: Annotated[int, msgspec.Meta(ge=2)] = 5
    evenness: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0  # draws fusion weights to their mean
    caution: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.0  # taken off ratios, for new domains

    def methods(self, parts: int) -> Sequence[str]:
        if isinstance(self.method, str):
            return [self.method] * parts
        if len(self.method) != parts:
            raise SreError(f"calibration.method needs one name, or one for each of {parts} parts")
        return self.method


class Curve(Model, frozen=True, tag="Curve"):
    """One part's calibration."""

    centre: float
    spread: float
    shape: Logistic | Mlp

    def llrs(self, scores: Array, conditions: Array) -> Array:
        return self.shape.llrs(_standardise(scores, self.centre, self.spread), conditions)


class Calibrator(Model, frozen=True, tag="Calibrator"):
    measures: list[Measure]
    curves: list[Curve]
    fusion: Fusion
    enough_speech: float  # seconds; a side with less has its ratios drawn toward 0
    # The shares of voice between which a side's match goes from counting for nothing to fully.
    match_by_voice: tuple[float, float] = (0.3, 0.6)
    limits: tuple[float, float] | None = None  # the log ratios that its trials can support
    headroom: float = 0.25  # beyond them, into which all stronger ones are squeezed in order
    leading: tuple[Fusion, ...] = ()  # of the first two parts, the first three, and so on
    caution: float = 0.0
    adapted: tuple[float, float] = (1.0, 0.0)  # the scale and shift that `sre adapt` has found
    stranger: float | None = None  # the mean ratio of the non-target trials

    def apply(
        self,
        part_scores: Sequence[Array],
        enroll: Vectors | None,
        test: Vectors | None,
        trials: Trials,
    ) -> Array:
        """(trials,) float32 log likelihood ratios. The vectors supply the measures."""
        if len(part_scores) != len(self.curves):
            raise SreError(
                f"the calibration was fitted on the scores of {len(self.curves)} systems, not "
                f"{len(part_scores)}: give the same systems in the same order"
            )
        sides = trial_sides(enroll, test, trials)
        models, tests = (encode_side(self.measures, side) for side in sides)
        model_trust, test_trust = (self._trust(side) for side in sides)
        model_voice, test_voice = map(self._voiced, sides)
        llrs = np.empty(len(trials), np.float32)

        def calibrate(at: slice) -> None:
            pairs = _pairs(trials, at)
            conditions = trial_conditions(models, tests, pairs)
            parts = zip(self.curves, part_scores, strict=True)
            part_llrs = np.array([curve.llrs(scores[at], conditions) for curve, scores in parts])
            trust = np.minimum(model_trust[pairs[0]], test_trust[pairs[1]])
            voiced = np.minimum(model_voice[pairs[0]], test_voice[pairs[1]])
            fused = trust * self._restrained(self.fusion.llrs(part_llrs))
            llrs[at] = np.minimum(fused, voiced * fused)

        parallel_each(calibrate, blocks(len(trials), BLOCK))
        return llrs

    def for_parts(self, indices: Sequence[int]) -> Calibrator:
        """For the scores of only these parts, in this order.

        Fusions are fitted only for runs of parts from the first. Any other parts get no weight.
        """
        if list(indices) == list(range(len(self.curves))):
            return self
        run = next((at for at, index in enumerate(indices) if at != index), len(indices))
        fusion = [UNFUSED, UNFUSED, *self.leading][: run + 1][-1]
        weights = np.pad(fusion.weights, (0, len(indices) - len(fusion.weights)))
        curves = [self.curves[index] for index in indices]
        return replace(self, curves=curves, fusion=Fusion(weights, fusion.offset), leading=())

    @property
    def margin(self) -> float:
        """The caution that is still in its ratios. Adaptation replaces that with a measurement."""
        return self.caution if tuple(self.adapted) == (1, 0) else 0.0

    def followed_by(self, scale: float, shift: float, strangers: Array) -> Calibrator:
        """With its ratios scaled and shifted, where it has given non-targets these ratios."""
        stranger = None if self.stranger is None else scale * float(strangers.mean()) + shift
        adapted = scale * self.adapted[0], scale * self.adapted[1] + shift
        return replace(self, adapted=adapted, stranger=stranger)

    def _restrained(self, llrs: Array) -> Array:
        """A new domain can only make strangers sound more alike, so clear rejections stand."""
        if self.caution:
            llrs = llrs - self.caution * (0.5 + llrs / (4 * self.caution)).clip(0, 1)
        llrs = self.adapted[0] * llrs + self.adapted[1]
        if self.limits is None:
            return llrs
        supported = llrs.clip(*self.limits)
        excess = llrs - supported
        return supported + excess * self.headroom / (self.headroom + np.abs(excess))

    def _trust(self, side: Side) -> Array:
        shares = side.total(side.numbers("duration")) / self.enough_speech
        return np.nan_to_num(shares.clip(0, 1) ** 2, nan=1).astype(np.float32)

    def _voiced(self, side: Side) -> Array:
        """Two stretches of one babble match well, and that says nothing about a speaker."""
        shares = np.nan_to_num(side.total(side.numbers("voice")) / side.groups.sizes, nan=1)
        return np.interp(shares, self.match_by_voice, (0, 1)).astype(np.float32)


def fit_calibrator(
    settings: CalibrationSettings,
    part_scores: Sequence[Array],
    key: Trials,
    enroll: Vectors | None = None,
    test: Vectors | None = None,
    *,
    labelled: Vectors | None = None,
    independent: tuple[int, int] | None = None,
) -> Calibrator:
    """Fit on scores in the order of the key. Classifiers learn from `labelled`, or the cuts.

    `independent` counts the targets and the non-targets, where the key repeats the same speech.
    """
    targets = key.targets
    if targets is None or targets.all() or not targets.any():
        raise SreError("calibration needs a key with both target and non-target trials")
    if not 0 < settings.prior < 1:
        raise SreError(f"the prior must be between 0 and 1, not {settings.prior}")
    kept = _sample(targets)
    limits = _limits(*independent or (int(targets.sum()), int((~targets).sum())))
    sides = trial_sides(enroll, test, key)
    if labelled is None:
        widest = max(side.cuts.dimension for side in sides)
        labelled = Vectors.concatenate([it.cuts for it in sides if it.cuts.dimension == widest])
    measures = train_measures(settings.measures, settings.estimated, sides, labelled)
    conditions, targets = _training_conditions(measures, sides, _pairs(key, kept)), targets[kept]

    curves = [
        _fit_curve(settings, method, scores[kept], conditions, targets)
        for method, scores in zip(settings.methods(len(part_scores)), part_scores, strict=True)
    ]
    parts = zip(curves, part_scores, strict=True)
    part_llrs = np.array([curve.llrs(scores[kept], conditions) for curve, scores in parts])
    counts = range(2, len(curves) + 1)
    fusions = [_fit_fusion(settings, part_llrs[:count], targets) for count in counts]
    fusion = fusions.pop() if fusions else UNFUSED
    if len(curves) > 1:
        log.info("fusion weights: %s", ", ".join(f"{weight:.2f}" for weight in fusion.weights))
    log.info(
        "calibrated on %d target and %d non-target trials, with %s",
        targets.sum(),
        (~targets).sum(),
        ", ".join(measure.name for measure in measures) or "no quality measures",
    )
    calibrator = Calibrator(
        *(measures, curves, fusion, _enough_speech(sides)),
        limits=limits,
        leading=tuple(fusions),
        caution=settings.caution,
    )
    strangers = calibrator._restrained(fusion.llrs(part_llrs[:, ~targets]))
    return replace(calibrator, stranger=float(strangers.mean()))


def trial_sides(enroll: Vectors | None, test: Vectors | None, trials: Trials) -> tuple[Side, Side]:
    def unknown(names: list[str]) -> Side:
        return Side.of(Vectors(names, np.empty((len(names), 0), np.float32)))

    return (
        unknown(trials.models) if enroll is None else Side(*model_cuts(enroll, trials.models)),
        unknown(trials.tests) if test is None else Side.of(test_cuts(test, trials.tests)),
    )


def _fit_fusion(settings: CalibrationSettings, part_llrs: Array, targets: Array) -> Fusion:
    """Weights that few speakers chose carry over to others worse than an even mix with them."""
    fusion = fit_fusion(part_llrs, targets, prior=settings.prior)
    if not settings.evenness:
        return fusion
    weights = fusion.weights + settings.evenness * (fusion.weights.mean() - fusion.weights)
    line = fit_fusion((weights @ part_llrs)[None], targets, prior=settings.prior)
    return Fusion(line.weights * weights, line.offset)


def _limits(targets: int, nontargets: int) -> tuple[float, float]:
    """Among n trials of a class, no error rarer than one in n can be seen."""
    return -math.log(targets + 2), math.log(nontargets + 2)


def _training_conditions(
    measures: list[Measure], sides: tuple[Side, Side], pairs: tuple[Array, Array]
) -> Array:
    """Some trials hide the measures of one side or both, to teach what a score means alone."""
    hidden = np.random.default_rng(0).choice(4, len(pairs[0]), p=HIDDEN_SIDES)
    models, tests = (
        np.hstack([encode_side(measures, side), encode_side(measures, side.bare(), warn=False)])
        for side in sides
    )
    places = (
        pairs[0] + hidden % 2 * len(sides[0].groups),
        pairs[1] + hidden // 2 * len(sides[1].groups),
    )
    return trial_conditions(models, tests, places)


def _fit_curve(
    settings: CalibrationSettings, method: str, scores: Array, conditions: Array, targets: Array
) -> Curve:
    classes = scores[targets].astype(float), scores[~targets].astype(float)
    centre = float(np.mean([values.mean() for values in classes]))
    spread = float(np.mean([np.mean((values - centre) ** 2) for values in classes]) ** 0.5) or 1.0
    fit = fit_mlp if method == "mlp" else fit_logistic
    standard = _standardise(scores, centre, spread)
    shape = fit(standard, conditions, targets, prior=settings.prior, penalty=settings.penalty)
    return Curve(centre, spread, shape)


def _enough_speech(sides: tuple[Side, Side]) -> float:
    """Less than usual where the fit itself has seen plenty of shorter cuts."""
    seconds = np.concatenate([side.numbers("duration") for side in sides])
    seconds = seconds[seconds >= SHORTEST_WORD]
    return min(ENOUGH_SPEECH, float(np.quantile(seconds, 0.02))) if len(seconds) else ENOUGH_SPEECH


def _standardise(scores: Array, centre: float, spread: float) -> Array:
    return ((scores - centre) / spread).astype(np.float32, copy=False)


def _sample(targets: Array) -> Array:
    rng = np.random.default_rng(0)
    classes = np.flatnonzero(targets), np.flatnonzero(~targets)
    picks = [rng.choice(rows, min(len(rows), MOST_TRIALS), replace=False) for rows in classes]
    return np.sort(np.concatenate(picks))


def _pairs(trials: Trials, at: slice | Array) -> tuple[Array, Array]:
    """Some of `trials.indices()`, without spelling out the rest."""
    if trials.pairs is not None:
        return trials.pairs[0][at], trials.pairs[1][at]
    numbers = np.arange(at.start, at.stop) if isinstance(at, slice) else at
    return np.divmod(numbers, len(trials.tests))
