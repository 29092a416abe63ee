"""Boosting with incomplete information: models in which the hidden value is a variable."""
