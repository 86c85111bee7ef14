"""`diagnose`: why a gradient is zero, tiny, infinite or out of date."""
