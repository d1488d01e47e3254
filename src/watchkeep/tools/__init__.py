"""Tools for a model to choose among, behind MCP and every other tool interface."""
