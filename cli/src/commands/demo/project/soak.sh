# Slow, and it leaves a mark each time that it starts.
echo started >>soak.log
for _ in {1..30}; do
    bash test.sh
    sleep 1
done
