"""Networks made of Values, neuron by neuron, and the means to train them."""

from . import datasets
from .initialisers import he, normal, uniform, xavier
from .losses import binary_cross_entropy, cross_entropy, half_squared_error, hinge
from .module import Module
from .network import MLP, Layer, Neuron
from .optimizers import SGD, Adam, DivergenceError
from .training.fitting import History, fit

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "DivergenceError",
    "History",
    "Layer",
    "Module",
    "Neuron",
    "binary_cross_entropy",
    "cross_entropy",
    "datasets",
    "fit",
    "half_squared_error",
    "he",
    "hinge",
    "normal",
    "uniform",
    "xavier",
]
