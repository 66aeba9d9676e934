"""The abstract values of the analysis, and the taint that they carry."""
