"""The text of summaries, written from the data in an EstimationResult."""
