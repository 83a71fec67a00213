from nnm_core.studies.evaluate import run as run  # SHIM
