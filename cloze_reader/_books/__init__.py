"""Cloze questions from plain-text books, by the recipe of the Children's Book Test (Hill et al. 2016)."""
