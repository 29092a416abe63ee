"""What a column means. Each kind is a subclass of `Column` in a file of this package."""
