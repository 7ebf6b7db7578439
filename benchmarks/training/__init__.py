"""Makes the networks and the covariances that the package ships, from generated data alone."""
