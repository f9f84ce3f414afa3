"""The 52 Tool Contracts, by Tool Namespace. `registry` lists them all."""
