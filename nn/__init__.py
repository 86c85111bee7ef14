"""Networks made of Values, neuron by neuron, and the means to train them."""

from . import datasets
from .embedding import Embedding
from .initialisers import he, normal, uniform, xavier
from .loop_slips import TrainingWarning
from .losses import (
    IGNORE,
    binary_cross_entropy,
    cross_entropy,
    half_squared_error,
    hinge,
    sequence_cross_entropy,
)
from .module import Module
from .network import MLP, Layer, Neuron
from .optimizers import SGD, Adam, DivergenceError, Rprop
from .padding import pad
from .training.fitting import History, fit

__all__ = [
    "IGNORE",
    "MLP",
    "SGD",
    "Adam",
    "DivergenceError",
    "Embedding",
    "History",
    "Layer",
    "Module",
    "Neuron",
    "Rprop",
    "TrainingWarning",
    "binary_cross_entropy",
    "cross_entropy",
    "datasets",
    "fit",
    "half_squared_error",
    "he",
    "hinge",
    "normal",
    "pad",
    "sequence_cross_entropy",
    "uniform",
    "xavier",
]
