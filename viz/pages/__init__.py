"""What the stepper's page and the playground's share: a file of their own, or a notebook frame."""
