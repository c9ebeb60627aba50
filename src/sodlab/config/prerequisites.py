"""The settings of a run that a policy needs first, such as the judge of IDA's filter."""

from functools import reduce
from operator import getitem

from sodlab.config.settings import Settings


def prerequisite_settings(settings: Settings, key: str) -> Settings:
    """Return the settings with the policy at `augment.<key>` in place of their own."""
    policy = reduce(getitem, key.split("."), settings.augment)
    # Never fresh: the run is shared, and only a job of its own may start it over.
    return settings.model_copy(update={"augment": policy, "fresh": False})
