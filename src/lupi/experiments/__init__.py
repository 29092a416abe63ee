"""The published protocols, as thin layers over the estimators and their evaluation."""
