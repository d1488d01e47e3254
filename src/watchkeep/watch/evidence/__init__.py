"""Looking at the systems themselves: when a notice opens, when someone asks, and now and then while all is well."""
