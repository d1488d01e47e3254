"""Where things go in the charts and the graph. The templates turn these into SVG."""
