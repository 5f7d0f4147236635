# A RAPIDS environment for GPU nodes. In a clone:
#     CONDA_CHANNEL_PRIORITY=flexible conda env create -f environment.yml
# For a driver that supports only CUDA 12, take cuda-version=12.9 and rapids-singlecell-cu12.
name: gpurel
channels:
  - rapidsai
  - nvidia
  - conda-forge
dependencies:
  - python=3.13
  - cuda-version=13.*
  - rapids>=26.04
  - cupy>=14
  - jupyterlab
  - pip
  - pip:
      - rapids-singlecell-cu13
      - -e .[dask]
