# gpurel with CuPy, cuML and rapids-singlecell, for Linux machines with an NVIDIA GPU. In a clone:
#     micromamba create -f environment.yml
# The CUDA libraries all come from PyPI, where RAPIDS is, so that there is one copy of each.
# For a driver that supports only CUDA 12, write 12 in place of 13 in the last three lines.
# rapids-singlecell's Leiden, Louvain and graph layouts also need cuGraph, which comes from NVIDIA's own index.
name: gpurel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - jupyterlab
  - pip
  - pip:
      - cuvs-cu13
      - rapids-singlecell-cu13
      - -e .[cuml13,dask,parquet]
