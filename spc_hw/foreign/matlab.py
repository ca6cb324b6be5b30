"""A script that copies the arrays of a MATLAB file into an `.npz`. Its arguments name the two."""

import sys
from typing import Any

import numpy as np
from pymatreader import read_mat

from spc_hw.foreign.files import numeric_arrays

if __name__ == "__main__":
    # The slash keeps a variable that is called `file` apart from the arguments of `savez`.
    arrays: dict[str, Any] = dict(numeric_arrays(read_mat(sys.argv[1]), "/"))
    np.savez(sys.argv[2], **arrays)
