"""Importing the memory of other tools, through the pipelines for sources and conversations."""
