#!/usr/bin/env bash
# Install the last commit as a wheel and from its git URL, and use each from outside the checkout.
#
#   TORCHSPOT_DATA=DATA [PYTHON=python3.12] scripts/check_release.sh
set -euo pipefail

data=$(realpath "${TORCHSPOT_DATA:?Name the folder of public data sets.}")
source="git+file://$(git -C "$(dirname "$0")" rev-parse --show-toplevel)"
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

for way in wheel git; do
    "${PYTHON:-python3}" -m venv "$way"
    if [[ $way == wheel ]]; then
        wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$source"
        wheel/bin/pip install --quiet dist/*.whl
    else
        git/bin/pip install --quiet "$source"
    fi
    torchspot=$way/bin/torchspot
    "$torchspot" demo gestures --out "$way/demo"
    "$torchspot" demo hits --out "$way/demo-hits"
    for set in bulling_imu:32 cgd2011_devel01:10; do
        folder=$data/${set%:*} rate=(--fps "${set#*:}")
        "$torchspot" train "$folder/train.csv" --out "$way/model.safetensors" "${rate[@]}"
        "$torchspot" spot "$way/model.safetensors" "$folder/test.csv" --out "$way/events.csv" "${rate[@]}"
        "$torchspot" score "$folder/test.csv" "$way/events.csv" "${rate[@]}"
    done
    rm -rf "$way"
done
