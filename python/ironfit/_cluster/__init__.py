"""A Dask cluster's workers, as the sites of a fit."""
