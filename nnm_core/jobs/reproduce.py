from nnm_core.studies.reproduce import run as run  # SHIM
