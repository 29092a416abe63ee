"""Models as plain data: what prediction needs, and nothing else. They need no scikit-learn."""
