"""The estimator contract: validation, encoding of frames, several classes and kernels."""
