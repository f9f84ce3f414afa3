"""How Kubernetes behaves, for the cluster detectors: pure rules, and the reads they share."""
