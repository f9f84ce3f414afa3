"""Reads through the tools of an outside MCP server. Imported only when one is configured."""
