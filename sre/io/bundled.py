"""The models that ship with the package."""

from pathlib import Path


def bundled_path(name: str) -> Path:
    """A wheel has `models/` inside the package, and a checkout has it beside the package."""
    package = Path(__file__).parents[1]
    inside = package / "models"
    return (inside if inside.is_dir() else package.parent / "models") / name
