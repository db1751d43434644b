#!/bin/sh
if [ ! -e "/proc/$(cat /app/pid)" ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
