"""Trained policies that play with NumPy alone, and their input features."""
