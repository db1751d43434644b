# Amounts are in cents.

# line_total PRICE QUANTITY
line_total() {
    echo $(($1 * $2))
}

# with_discount AMOUNT PERCENT
with_discount() {
    echo $(($1 - $1 * ($2 / 100)))
}
