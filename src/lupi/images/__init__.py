"""From image files to embeddings. Only `network.py` needs PyTorch."""
