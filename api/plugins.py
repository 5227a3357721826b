"""Builders and rules from other packages, and the knobs of all that is registered."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib import metadata

from tfport.importer import registry
from tfport.ir import TfportError
from tfport.knobs import KNOBS, Knob, Knobs, import_as_tf
from tfport.passes.rule import RULES

ENTRY_POINT_GROUP = "tfport.plugins"


@cache
def load_plugins() -> None:
    """Import each module that an installed package names in the group; importing registers what it has."""
    for entry in sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            entry.load()
        except Exception as error:
            raise TfportError(f"the plugin {entry.name!r} fails to load ({error!r}); mend or uninstall it") from error


def read_knobs(settings: Mapping[str, object] | None = None) -> Knobs:
    """The knobs of one conversion: defaults, then the environment, then `settings`."""
    load_plugins()
    built_in = {knob.name for knob in KNOBS}
    own = [
        Knob(rule.knob, True, (rule.rewrite.__doc__ or f"Apply the rule {rule.rewrite.__name__}.").partition("\n")[0])
        for rule in RULES
        if rule.knob is not None and rule.knob not in built_in
    ]
    return Knobs.from_env(settings=settings, extra=[*own, *map(import_as_tf, sorted(registry))])
