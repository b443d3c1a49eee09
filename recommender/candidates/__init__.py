"""What may be served in a scope, and by which strategy."""
