"""Well-known models, each described by a YAML file, to run, train or estimate."""

from systola._error import needs

with needs("zoo", "pydantic", "yaml"):
    from systola.zoo._model import Model, load
    from systola.zoo._spec import names

__all__ = ["Model", "load", "names"]
