"""Readers and writers: tables, corpora and model files."""
