"""The methods for tables, one estimator a file."""
