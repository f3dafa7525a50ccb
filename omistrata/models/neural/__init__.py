"""Everything that needs PyTorch. It is imported only by the methods that use networks."""
