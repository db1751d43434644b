source ./stats.sh

got=$(mean 10 20 30)
if [[ $got != 20 ]]; then
    echo "FAIL: the mean of 10 20 30 is 20, not $got"
    exit 1
fi
echo "ok: 1 test passed"
