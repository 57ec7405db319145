"""The `[backend]` table."""

from typing import Literal

import msgspec

from sre.backends.cosine import CosineSettings, Where
from sre.backends.plda import PldaSettings
from sre.core.model import Settings


class BackendSettings(Settings):
    name: Literal["cosine", "plda"] = "plda"
    where: Where = msgspec.field(default_factory=dict)  # the training rows, by label
    gender_dependent: bool = False
    cosine: CosineSettings = CosineSettings()
    plda: PldaSettings = PldaSettings()
