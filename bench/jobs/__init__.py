"""Every module here has a list called JOBS, which the harness finds by itself."""
