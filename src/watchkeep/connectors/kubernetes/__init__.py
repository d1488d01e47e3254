"""Kubernetes: manifests and lists as a graph, and a connection that follows a cluster and looks at it."""
