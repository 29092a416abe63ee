"""Cells as people write them: numbers, dates, missing values, and what a table leaves open."""
