"""The Tool Contracts, answered by a team's own systems: one adapter a backend."""
