"""The five published vision systems, one package each."""

WORKLOADS = {
    "faces": "Kernel-PCA face recognition.",
    "drone": "Drone control by body pose, from video.",
    "fingertips": "Fingertips in a hand mask.",
    "gait": "Who is walking, from video or silhouettes.",
    "leaves": "Colour segmentation of leaves by least-squares SVM.",
}
