# All that kinet needs to build and to run its tests, from conda-forge and without root:
#
#   conda env create -f environment.yml && conda activate kinet
#
# `make demo` and `make test` make this environment in .kinet-env/ if the system's packages will not do.
name: kinet
channels:
  - conda-forge
dependencies:
  - gxx>=11,<16
  - cmake>=3.22
  - make
  - ninja
  - ccache
  - pkg-config
  - libhwy>=1.0
  - eigen>=3.4
  - fmt>=9
  - nlohmann_json>=3.11
  - cxxopts>=3.1
  - zlib
  - libpng
  - libjpeg-turbo
  - ffmpeg>=5.1
  - libtiff>=4.5
  - libwebp-base
  - libcurl>=7.85
  - libmd
  - pugixml>=1.11
  - yaml-cpp>=0.7
  - openmpi
  - gtest
  - libboost-devel
  # NVIDIA's packages. CUDA 12 runs on every driver since 525, and 12.9 has code for the cards up to sm_121.
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cudart-dev
  - libcublas-dev
  - cudnn>=9
  - nccl>=2.14
