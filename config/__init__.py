"""The site's wiring: settings, URLs and entry points."""

import os

# Each process is one of several workers, and its matrices are small, so BLAS threads would only
# contend for the cores. These variables must be set before NumPy is imported.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
