"""Face recognition by kernel PCA, after Liu Song and Tan Jianjun."""
