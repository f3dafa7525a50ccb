"""What clusters go with in the clinic, and whether another cohort has them."""
