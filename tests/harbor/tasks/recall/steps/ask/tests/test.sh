#!/bin/sh
if grep -qx swordfish /app/password.txt; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
