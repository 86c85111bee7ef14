"""What Python, and micrograd's and microgpt's programs, expect of a Value."""
