"""Late fusion: quick learners on each omics, and the weights that pool them."""
