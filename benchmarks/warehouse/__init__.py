"""How well `watch.cover` tells spoilt loads from clean ones, and what a pass costs."""
