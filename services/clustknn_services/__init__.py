"""The processes and the command line around the clustknn library."""

import os

# Work is spread over processes here. A pool of spinning BLAS threads in each would only fight for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
