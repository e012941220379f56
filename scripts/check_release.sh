#!/usr/bin/env bash
# Install the last commit as a wheel and from its git URL, and use each from outside the checkout.
#
#   TORCHSPOT_DATA=DATA [PYTHON=python3.15] scripts/check_release.sh
set -euo pipefail

data=$(realpath "${TORCHSPOT_DATA:?Name the folder of public data sets.}")
source="git+file://$(git -C "$(dirname "$0")" rev-parse --show-toplevel)"
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

unset PYTHONPATH  # It could lead back to the checkout.
"${PYTHON:-python3}" -m venv venv
PATH=$PWD/venv/bin:$PATH

pip wheel --quiet --no-deps --wheel-dir dist "$source"
pip install --quiet --no-compile dist/*.whl
python -c "import sys, numba, torch; print(sys.version, torch.__version__, numba.__version__)"
torchspot info badminton_hits
torchspot demo gestures --out demo
torchspot demo hits --out demo-hits

pip install --quiet --force-reinstall --no-deps "$source"
for set in bulling_imu:32 cgd2011_devel01:10; do
    folder=$data/${set%:*} rate=(--fps "${set#*:}")
    torchspot train "$folder/train.csv" --out model.safetensors "${rate[@]}"
    torchspot spot model.safetensors "$folder/test.csv" --out "${set%:*}.csv" "${rate[@]}"
    torchspot score "$folder/test.csv" "${set%:*}.csv" "${rate[@]}"
done
