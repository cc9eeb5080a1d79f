"""The ClustKNN paper's study: cross-validation of eight algorithms, its figures, and tuning."""
