"""Which files a path stands for, and how they are opened."""
