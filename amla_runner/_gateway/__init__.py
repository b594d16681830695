"""`amla mcp`: an MCP server in front of others. It converts and carries messages, and the gate decides each call."""
