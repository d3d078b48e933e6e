"""Cloze readers for notebooks and programs."""
