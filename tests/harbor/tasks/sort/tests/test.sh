#!/bin/sh
if sort --check --numeric-sort /app/numbers.txt; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
