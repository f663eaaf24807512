"""A sampled model that takes a closed form where it has one."""

from bayesbandit.sampled.model import SampledModel


class RecognisedModel(SampledModel):
    pass
