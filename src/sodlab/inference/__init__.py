"""Predictors, the pictures that are made of their maps, and export. Importing it loads no torch."""
