"""Pictures of scores, samples and models. Matplotlib is imported only to draw one."""
