"""The method of M.-A. Papilaris, "Markov Chain Monte Carlo for Effective Personalized
Recommendations" (Technical University of Crete). Section numbers here are that thesis's.
"""
