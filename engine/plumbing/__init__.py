"""What any program needs: lazy imports, safe writing, progress bars."""
