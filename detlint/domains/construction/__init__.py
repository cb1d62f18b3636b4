"""How a program is put together: configurations, options, registries, builders and servers."""
