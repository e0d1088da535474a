"""Training in this process, with no store."""

import pickle

import numpy as np
import pandas as pd
import pytest

import metarl
from metarl.trainer.training import Training


def finish(training, between=lambda training: training):
    while not training.finished:
        training.advance()
        training = between(training)
    assert training.fraction == pytest.approx(1)
    return {result.seed: result for result in training.results()}


def train(*overrides, seeds=(0,), config_dir=None, **options):
    experiment = metarl.plan(*overrides, config_dir=config_dir).experiment
    return finish(Training(experiment, seeds), **options)


def table(*overrides, **options):
    return pd.DataFrame(train(*overrides, **options)[0].episodes)


def thawed(training):
    return pickle.loads(pickle.dumps(training))


def assert_identical(first, second):
    np.testing.assert_equal(tuple(first), tuple(second))
