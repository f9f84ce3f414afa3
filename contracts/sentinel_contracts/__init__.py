"""SENTINEL's public types: events, records, Tool Contracts, subjects and digests. No I/O."""
