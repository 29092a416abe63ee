"""The default model: an average over ways of using hidden information, without tuning."""
