source ./invoice.sh

failed=0
expect() {
    if [[ $2 == "$3" ]]; then echo "ok: $1"; else echo "FAIL: $1: wanted $3, got $2" && failed=1; fi
}

expect "three at 2.50" "$(line_total 250 3)" 750
expect "no discount" "$(with_discount 2000 0)" 2000
expect "15% off 20.00" "$(with_discount 2000 15)" 1700
exit $failed
