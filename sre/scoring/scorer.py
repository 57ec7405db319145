"""A trained back-end with its score normalisation: vectors and trials in, scores out."""

import logging
from collections.abc import Iterator
from functools import cached_property, partial

import msgspec
import numpy as np

from sre.backends import AnyBackend, train_backend
from sre.backends.adaptation import Domain, adapt_plda, align, align_plda
from sre.backends.plda import Plda
from sre.backends.settings import BackendSettings
from sre.backends.transforms import Affine, apply_steps
from sre.core.errors import SreError, examples
from sre.core.groups import Groups
from sre.core.model import Array, Model
from sre.core.parallel import workers
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.driver import model_cuts, rival_sets, test_cuts
from sre.scoring.model_rows import KeptRows, ModelRows, Panel
from sre.scoring.normalisation import (
    Cohort,
    NormalisationSettings,
    Normaliser,
    make_cohort,
    set_cohort_aside,
)
from sre.scoring.shared_domain import SharedDomain, domain_directions, weighing_trials

log = logging.getLogger(__name__)

EVERYONE = "all"
GENDERS = ("f", "m")
LARGEST_GIVEN_COHORT = 20_000
LONGEST_DISCOUNTED = 2048  # dimensions; longer vectors have no covariance to learn from
FEWEST_DOMAINS = 30


class Scorer(Model, frozen=True, tag="Scorer"):
    """A trained back-end with its score normalisation.

    `backends` and `cohorts` each have one entry for `EVERYONE`, or one for each gender.
    """

    dimension: int
    backends: dict[str, AnyBackend]
    normalisation: NormalisationSettings = NormalisationSettings()
    cohorts: dict[str, Cohort] = msgspec.field(default_factory=dict)
    domain: Domain | None = None  # an imported model has none
    alignment: tuple[Affine, ...] = ()  # takes an adapted model's input to the training domain
    shared_domain: SharedDomain | None = None

    @classmethod
    def of(cls, backend: AnyBackend, dimension: int) -> Scorer:
        return cls(dimension, {EVERYONE: backend})

    @property
    def gender_dependent(self) -> bool:
        normalised = self.normalisation.method != "none"
        return EVERYONE not in self.backends or (normalised and self.normalisation.gender_dependent)

    @property
    def models_compete(self) -> bool:
        """Whether scores depend on who else is enrolled. They never depend on the trial list."""
        competing = (backend.models_compete for backend in self.backends.values())
        return self.normalisation.over_targets or any(competing)

    @property
    def rows_worth_keeping(self) -> bool:
        """Whether its models' rows are slow to make, and stay the same whoever else is enrolled."""
        backends = self.backends.values()
        return all(it.slow_to_enrol and not it.models_compete for it in backends)

    def score(self, enroll: Vectors, test: Vectors, trials: Trials) -> Array:
        """(trials,) float32."""
        if not len(trials):
            return np.empty(0, np.float32)
        tests = test_cuts(test, trials.tests)
        return self.enrol(enroll, trials.models).score(tests, trials)

    def enrol(self, enroll: Vectors, names: list[str], kept: KeptRows | None = None) -> ModelRows:
        """The named models, ready for blocks of tests. `kept` rows are not made again."""
        with workers():
            panels = [
                Panel.of(
                    self._normalisers[gender],
                    self.aligned(cuts, "enrolment"),
                    models,
                    kept or {},
                    self.shared_domain,
                )
                for gender, cuts, models in self._enrolments(enroll, names)
            ]
        return ModelRows(panels, partial(self.aligned, role="test"))

    def with_cohort(self, cohort: Vectors, top: int) -> Scorer:
        """The same back-ends under adaptive S-norm, over each side's `top` impostors."""
        settings = NormalisationSettings(method="as", cohort_size=LARGEST_GIVEN_COHORT, top=top)
        split = _by_gender(self.aligned(cohort, "cohort"), EVERYONE not in self.backends)
        cohorts = {gender: make_cohort(settings, rows) for gender, rows in split.items()}
        return msgspec.structs.replace(
            self, normalisation=settings, cohorts=cohorts, shared_domain=None
        )

    def aligned(self, vectors: Vectors, role: str) -> Vectors:
        """Checked, and as the back-ends expect them."""
        return vectors.with_array(
            apply_steps(self.alignment, _checked(vectors, self.dimension, role).array)
        )

    @cached_property
    def _normalisers(self) -> dict[str, Normaliser]:
        genders = [it for it in GENDERS if it in self.backends or EVERYONE in self.backends]
        return {
            gender: Normaliser(
                self.normalisation,
                self.backends.get(gender) or self.backends[EVERYONE],
                self.cohorts.get(gender),
            )
            for gender in (genders if self.gender_dependent else [EVERYONE])
            if gender in self.cohorts or not self.normalisation.needs_cohort
        }

    def _enrolments(
        self, enroll: Vectors, wanted: list[str]
    ) -> Iterator[tuple[str, Vectors, Groups]]:
        """The sets of models that are enrolled together, each with its gender."""
        for names in rival_sets(enroll, wanted) if self.models_compete else [wanted]:
            cuts, models = model_cuts(enroll, names)
            if not self.gender_dependent:
                yield EVERYONE, cuts, models
                continue
            genders = _model_genders(cuts, models, list(self._normalisers))
            for gender in np.unique(genders).tolist():
                yield gender, *model_cuts(enroll, np.array(names)[genders == gender].tolist())


def train_scorer(
    backend: BackendSettings,
    normalisation: NormalisationSettings,
    vectors: Vectors,
    cohort: Vectors | None = None,
) -> Scorer:
    """The cohort is drawn from `cohort`, or else from the training vectors."""
    vectors = _checked(vectors, vectors.dimension, "training")
    if cohort is not None:
        cohort = _checked(cohort, vectors.dimension, "cohort")
        if not (normalisation.needs_cohort or backend.cosine.s_norm):
            log.warning("the cohort is not used: set normalisation.method, for example to s")
    elif normalisation.needs_cohort and backend.name in ("svm", "graph"):
        vectors, cohort = set_cohort_aside(normalisation, vectors)
    with workers():
        backends = {
            gender: train_backend(backend, rows, cohort and _of_gender(cohort, gender))
            for gender, rows in _by_gender(vectors, backend.gender_dependent).items()
        }
        domain = Domain.of(vectors.array)
    cohorts = {}
    if normalisation.needs_cohort:
        candidates = (vectors if cohort is None else cohort).where(normalisation.where)
        split = _by_gender(candidates, backend.gender_dependent or normalisation.gender_dependent)
        cohorts = {gender: make_cohort(normalisation, rows) for gender, rows in split.items()}
    return Scorer(vectors.dimension, backends, normalisation, cohorts, domain)


def discount_shared_domains(scorer: Scorer, cuts: Vectors) -> Scorer:
    """The scorer less what cuts gain from one domain. A cut's domain is its `condition`."""
    domains = Groups.of(cuts.label("condition"))
    unfit = scorer.dimension > LONGEST_DISCOUNTED or scorer.gender_dependent
    if unfit or scorer.domain is None or scorer.models_compete or len(domains) < FEWEST_DOMAINS:
        return scorer
    with workers():
        shared = domain_directions(cuts, scorer.domain.mean)
        some, key = weighing_trials(cuts)
        alone = Vectors(some.ids, some.array)
        shared = shared.weighed(some, key, scorer.score(alone, alone, key))
    return msgspec.structs.replace(scorer, shared_domain=shared)


def adapt_scorer(
    scorer: Scorer, backend: BackendSettings, normalisation: NormalisationSettings, vectors: Vectors
) -> Scorer:
    """The scorer for the domain of `vectors`, which need no labels. They also join its cohort."""
    settings = backend.adaptation
    if len(vectors) < 2:
        raise SreError(f"adaptation needs two or more cuts, not {len(vectors)}")
    with workers():
        vectors = scorer.aligned(vectors, "adaptation")
        for_plda = any(isinstance(it, Plda) for it in scorer.backends.values())
        steps = align(settings, scorer.domain, vectors, for_plda=for_plda) if scorer.domain else ()
        vectors = vectors.with_array(apply_steps(steps, vectors.array))
        backends = dict(scorer.backends)
        for gender, rows in _by_gender(vectors, EVERYONE not in backends).items():
            if isinstance(plda := backends.get(gender), Plda):
                aligned = plda if scorer.domain else align_plda(settings, plda, rows)
                backends[gender] = adapt_plda(settings, backend.plda, aligned, rows)
            elif plda and settings.method not in ("auto", "mean", "coral"):
                raise SreError(
                    f"{settings.method} adaptation needs a PLDA back-end: set "
                    "backend.adaptation.method to mean or coral"
                )
    cohorts = {}
    if normalisation.needs_cohort:
        split = _by_gender(vectors, EVERYONE not in backends or normalisation.gender_dependent)
        cohorts = {gender: old for gender, old in scorer.cohorts.items() if gender != EVERYONE}
        for gender, rows in split.items():
            cohorts[gender] = make_cohort(normalisation, rows, scorer.cohorts.get(gender))
    alignment = scorer.alignment + steps
    shared = scorer.shared_domain if normalisation == scorer.normalisation else None  # its scale
    return Scorer(
        scorer.dimension, backends, normalisation, cohorts, scorer.domain, alignment, shared
    )


def _of_gender(vectors: Vectors, gender: str) -> Vectors:
    return vectors if gender == EVERYONE else vectors.where({"gender": gender})


def _by_gender(vectors: Vectors, gender_dependent: bool) -> dict[str, Vectors]:
    if not gender_dependent:
        return {EVERYONE: vectors}
    unknown = np.flatnonzero(~np.isin(vectors.label("gender"), GENDERS))
    if len(unknown):
        raise SreError(
            f"no gender (m or f) for {examples(vectors.ids[row] for row in unknown)}: add "
            "spk2gender, or set gender_dependent=false"
        )
    return {it: _of_gender(vectors, it) for it in np.unique(vectors.label("gender")).tolist()}


def _checked(vectors: Vectors, dimension: int, role: str) -> Vectors:
    if vectors.dimension != dimension:
        raise SreError(
            f"the {role} vectors have dimension {vectors.dimension}, but the back-end takes "
            f"{dimension}: use vectors from the extractor that it was trained on"
        )
    vectors = vectors.with_array(np.asarray(vectors.array, np.float32))
    vectors.require_finite()
    return vectors


def _model_genders(cuts: Vectors, models: Groups, trained: list[str]) -> Array:
    labels = cuts.label("gender")
    genders = np.empty(len(models), labels.dtype)
    genders[models.index] = labels
    unusable = ~np.isin(labels, trained) | (labels != genders[models.index])
    if unusable.any():
        names = examples(models.names[at] for at in np.unique(models.index[unusable]))
        raise SreError(
            f"the model is gender-dependent, and needs one gender ({' or '.join(trained)}) for "
            f"{names}: give the enrolment a spk2gender"
        )
    return genders
