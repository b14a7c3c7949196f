"""Third-party measures, published as a mean with an sd or bounds, or as a table of draws."""
