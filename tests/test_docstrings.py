import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_public_algorithm_has_a_docstring():
    """A method may inherit its own."""
    missing = []
    for package in ("backends", "blocks", "embedders", "frontend", "gmm"):
        for found in pkgutil.iter_modules([str(ROOT / "sre" / package)]):
            module = import_module(f"sre.{package}.{found.name}")
            for name, it in vars(module).items():
                if name[0] == "_" or getattr(it, "__module__", None) != module.__name__:
                    continue
                if not it.__doc__ or it.__doc__.startswith(f"{name}("):  # a dataclass's default
                    missing.append(f"{module.__name__}.{name}")
                for inner in vars(it) if inspect.isclass(it) else ():
                    member = getattr(it, inner, None)
                    is_function = inspect.isfunction(member) or inspect.ismethod(member)
                    if inner[0] != "_" and is_function and not inspect.getdoc(member):
                        missing.append(f"{module.__name__}.{name}.{inner}")
    assert not missing
