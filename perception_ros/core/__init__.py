"""What stages hand each other."""
