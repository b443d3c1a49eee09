"""The default strategy: a logit choice model over a nonlinear basis, with a mixture prior."""
