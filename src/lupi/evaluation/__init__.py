"""Whether hidden information helps: splits, tuning, statistics, the verdict and its report."""
