"""Losses and optimizers: arrays in, arrays out, no scikit-learn."""
