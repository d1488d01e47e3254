"""The console: pages for people, rendered on the server from the public operations alone."""
