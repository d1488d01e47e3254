"""The log, its proof, the two back ends and what every feature is built from. It knows no feature."""
