# Prints the mean of its arguments.
mean() {
    local sum=0 number
    for number in "${@:2}"; do
        sum=$((sum + number))
    done
    echo $((sum / $#))
}
