"""The Qt front end. Panels edit the session's config; tabs display its result."""
