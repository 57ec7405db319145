"""The `[backend]` table."""

from typing import Literal

import msgspec

from sre.backends.adaptation import AdaptationSettings
from sre.backends.base import Where
from sre.backends.cosine import CosineSettings
from sre.backends.graph import GraphSettings
from sre.backends.lcmv import LcmvSettings
from sre.backends.plda import PldaSettings
from sre.backends.svm import SvmSettings
from sre.core.model import Settings


class BackendSettings(Settings, frozen=True):
    """`name` chooses the back-end, which reads its own table. MVDR reads LCMV's."""

    name: Literal["cosine", "mvdr", "lcmv", "plda", "svm", "graph"] = "plda"
    where: Where = msgspec.field(default_factory=dict)  # the training rows, by label
    gender_dependent: bool = False
    cosine: CosineSettings = CosineSettings()
    plda: PldaSettings = PldaSettings()
    lcmv: LcmvSettings = LcmvSettings()
    svm: SvmSettings = SvmSettings()
    graph: GraphSettings = GraphSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
